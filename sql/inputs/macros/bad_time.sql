-- The reason to reject a time, or null. A year outside the range is a reset clock or a misreading.
create macro bad_time(name, text, instant) as coalesce(
    bad_value(name, text, instant is not null, 'in a known format'),
    case
        when instant < '1990-01-01 00:00:00Z' or instant >= '2100-01-01 00:00:00Z'
            then name || ' is not in the years 1990 to 2099'
    end
)
