-- A finite number, or null.
create macro to_number(text) as
    case when isfinite(try_cast(text as double)) then try_cast(text as double) end
