-- Types the rows of a sensor log. A location needs a position; other sensors need one or a value.
with parsed as (
    select
        *,
        lower(trim(sensor)) as sensor_name,
        to_instant(time, $time_format::varchar) as instant,
        to_instant(end_time, $time_format::varchar) as end_instant,
        bad_position(latitude, longitude) as position_problem
    from raw
)
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(user_id) then 'user_id is missing' end,
        bad_time('time', time, instant),
        case when is_missing(sensor) then 'sensor is missing' end,
        case
            when sensor_name = 'location' then position_problem
            when is_missing(value) and position_problem is not null then 'value is missing'
        end,
        case when not is_absent_number(end_time) then bad_time('end_time', end_time, end_instant) end,
        case when end_instant < instant then 'end_time is before time' end,
        bad_value(
            'accuracy_m', accuracy_m,
            is_absent_number(accuracy_m) or to_number(accuracy_m) is not null, 'a number'
        ),
        bad_value('rssi', rssi, is_absent_number(rssi) or to_number(rssi) is not null, 'a number')
    ) as reason,
    user_id,
    case when bad_time('time', time, instant) is null then instant end as time,
    sensor_name as sensor,
    nullif(value, '') as value,
    case when position_problem is null then to_number(latitude) end as latitude,
    case when position_problem is null then to_number(longitude) end as longitude,
    end_instant as end_time,
    to_number(accuracy_m) as accuracy_m,
    to_number(rssi) as rssi,
    nullif(direction, '') as direction
from parsed
