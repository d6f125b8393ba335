-- Each user's most used location in each half hour of the wall clock, counted from 1970.
with visits as (
    select
        user_id, location_id,
        floor(epoch(local_time) / 1800)::bigint as half_hour,
        sum(count) as uses,
        min(local_time) as first_time,
        max(local_time) as last_time,
        max(ceil((epoch(local_time) + epoch(end_time) - epoch(time)) / 1800)::bigint - 1) as session_end,
        arg_min((latitude, longitude), (latitude, longitude)) filter (latitude is not null) as position
    from usage_log
    where location_id != ''
    group by all
),
ranked as (
    select
        *,
        row_number() over own as rank,
        -- Going back and forth, the next most used is seen both before and after, and so is the first.
        case when lead(first_time) over own < last_time and first_time < lead(last_time) over own
            and first_time < last_time and lead(first_time < last_time) over own
        then lead(location_id) over own end as flipped_id
    from visits
    window own as (partition by user_id, half_hour order by uses desc, last_time desc, location_id)
)
select user_id, half_hour, location_id, flipped_id, session_end, position[1] as latitude, position[2] as longitude
from ranked
where rank = 1
order by user_id, half_hour
