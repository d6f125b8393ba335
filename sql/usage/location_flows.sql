-- Moves between the most used locations of a user's consecutive records. Handoffs within a bin are none.
with visits as (
    select user_id, bin_start, location_id, sum(count) as uses from usage_records group by all
),
mains as (
    select user_id, bin_start, arg_min(location_id, (-uses, location_id)) as location_id
    from visits
    group by all
),
steps as (
    select
        user_id,
        lag(location_id) over own as origin_id,
        location_id as destination_id,
        (epoch(bin_start) - epoch(lag(bin_start) over own)) / 60 as minutes
    from mains
    window own as (partition by user_id order by bin_start)
)
select origin_id, destination_id, count(*) as moves, count(distinct user_id) as users
from steps
-- A long bin is an hour longer when the clocks go back.
where origin_id != destination_id and minutes <= greatest(180, $bin_minutes + 60)
group by all
