-- Types the rows of a usage log. Where it has location ids, coordinates are optional extras.
with parsed as (
    select
        *,
        to_instant(time, $time_format::varchar) as instant,
        bad_position(latitude, longitude) as position_problem,
        to_number(count) as uses
    from raw
)
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(user_id) then 'user_id is missing' end,
        bad_time('time', time, instant),
        case when is_missing(app_id) then 'app_id is missing' end,
        case
            when not $has_ids then position_problem
            when is_missing(location_id) then 'location_id is missing'
        end,
        bad_value(
            'count', count, count is null or (uses between 1 and 1e9 and uses = floor(uses)),
            'a whole number from 1 to a billion'
        ),
        bad_value(
            'bytes', bytes, is_absent_number(bytes) or to_number(bytes) between 0 and 1e15,
            'a number of bytes'
        )
    ) as reason,
    user_id,
    case when bad_time('time', time, instant) is null then instant end as time,
    location_id,
    app_id,
    coalesce(try_cast(uses as bigint), 1) as count,
    try_cast(to_number(bytes) as bigint) as bytes,
    case when position_problem is null then to_number(latitude) end as latitude,
    case when position_problem is null then to_number(longitude) end as longitude
from parsed
