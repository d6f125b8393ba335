-- Types the rows of a table of questions for `whenwhere predict`.
with parsed as (select *, to_instant(time, $time_format::varchar) as instant from raw)
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(query_id) then 'query_id is missing' end,
        case when is_missing(user_id) then 'user_id is missing' end,
        bad_time('time', time, instant)
    ) as reason,
    query_id,
    user_id,
    case when bad_time('time', time, instant) is null then instant end as time,
    location_id,
    app_id
from parsed
