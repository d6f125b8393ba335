-- How often phones change between each two locations, and how often they then change back.
-- A return begins a run of A, B, A, and a flip one of A, B, A, B.
with sightings as (
    -- A log with coarse times does not say which of two locations came first.
    select user_id, epoch(time) / 60 as minute, arg_min(location_id, (-count, location_id)) as location_id
    from usage_log
    where location_id != ''
    group by all
),
changes as (
    select
        user_id, minute, location_id,
        lag(location_id) over own as origin_id,
        lag(minute) over own as left_minute
    from sightings
    window own as (partition by user_id order by minute)
    qualify origin_id != location_id
),
marked as (
    select
        *,
        lead(location_id) over own = origin_id as is_return,
        -- An errand goes A, B, A. A commute goes A, B, A, B too, but takes a day over it.
        is_return and lead(location_id, 2) over own = location_id as is_repeated,
        lead(minute, 2) over own - left_minute as repeat_minutes
    from changes
    window own as (partition by user_id order by minute)
)
select
    least(origin_id, location_id) as location_id,
    greatest(origin_id, location_id) as neighbour_id,
    count(*) as changes,
    count(*) filter (is_return) as returns,
    count(*) filter (is_repeated and repeat_minutes <= 180) as flips,
    count(*) filter (is_repeated and repeat_minutes <= 10) as quick_flips
from marked
where minute - left_minute <= 180
group by 1, 2
