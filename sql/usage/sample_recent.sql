-- The latest whole days of a seeded sample of users: about $rows rows at most.
with drawn as (
    select user_id, md5($seed || ':' || user_id) as turn
    from (select distinct user_id from usage_records where local_date >= $first_date)
    order by turn
    limit $users
),

days as (
    select
        user_id,
        turn,
        local_date,
        count(*) as size,
        sum(count(*)) over (partition by user_id order by local_date desc) - count(*) as later_rows
    from usage_records
    join drawn using (user_id)
    where local_date >= $first_date
    group by user_id, turn, local_date
),

-- The days with the most rows after them go first, so light users keep all of theirs.
kept_days as (
    select *
    from days
    qualify later_rows < $rows_per_user or sum(size) over (order by later_rows) <= $rows
),

kept_users as (
    select user_id, min(local_date) as first_date
    from kept_days
    group by user_id, turn
    qualify sum(sum(size)) over (order by turn) - sum(size) < $rows
)

select user_id, bin_start, local_time, local_date, location_id, app_id, count
from usage_records
join kept_users using (user_id)
where local_date >= first_date
order by user_id, bin_start, location_id, app_id
