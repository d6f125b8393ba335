-- Each user's home, from their nights, and their workplace, from their working days.
with nights as (
    select user_id, location_id, (local_time - interval 12 hours)::date as night, local_time
    from record_locations
    where hour(local_time) not between 7 and 19
),
observed as (
    select user_id, count(distinct night) as observed_nights from nights group by all
),
homes as (
    select user_id, location_id, count(distinct night) as nights, count(*) as records
    from nights
    group by all
),
home as (
    select user_id, location_id as home_location_id, nights as home_nights
    from homes
    join observed using (user_id)
    where nights >= greatest(2, observed_nights / 3)
    qualify row_number() over (partition by user_id order by nights desc, records desc, location_id) = 1
),
-- A working day has records at one location that lie at least three hours apart.
days as (
    select user_id, location_id, local_time::date as day, count(*) as records
    from record_locations
    where (isodow(local_time) <= 5) != (local_time::date in (from swapped_days)) and hour(local_time) between 8 and 17
    group by all
    having max(local_time) - min(local_time) >= interval 3 hours
),
workplaces as (
    select user_id, location_id, count(*) as days, sum(records) as records from days group by all
),
work as (
    select user_id, location_id as work_location_id, days as work_days
    from workplaces
    join (select user_id, count(distinct day) as observed_days from days group by all) using (user_id)
    left join home using (user_id)
    where location_id is distinct from home_location_id and days >= greatest(2, observed_days / 3)
    qualify row_number() over (partition by user_id order by days desc, records desc, location_id) = 1
)
from (select distinct user_id from record_locations)
left join home using (user_id)
left join work using (user_id)
order by user_id
