-- An instant, or null. A time with no offset is in the session's zone. From 1990 to 2099, Unix
-- seconds, Unix milliseconds and YYYYMMDDHHMMSS cannot be mistaken for each other.
create macro to_instant(text, time_format) as coalesce(
    try_strptime(trim(text), time_format)::timestamptz,
    try_cast(text as timestamptz),
    case
        when to_number(text) between 1e13 and 1e14
            then try_strptime(trim(text), '%Y%m%d%H%M%S')::timestamptz
        when to_number(text) between 1e11 and 1e13 then to_timestamp(to_number(text) / 1000)
        when to_number(text) between 0 and 1e11 then to_timestamp(to_number(text))
    end
)
