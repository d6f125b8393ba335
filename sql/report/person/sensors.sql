-- On each of one person's days, the readings of their commonest sensors, and a bit for each half-hour that has any.
with days as (
    select
        local_date - date '1970-01-01' as day, sensor, sum(readings)::bigint as readings,
        bit_or(1::bigint << (2 * hour(local_time) + minute(local_time) // 30)) as half_hours
    from condensed_actions
    where user_id = $user_id and is_carried
    group by all
),
commonest as (select sensor from days group by sensor order by sensor = 'location' desc, count(*) desc, sensor limit 8)
select day, left(sensor, 30) as sensor, readings, half_hours
from days
semi join commonest using (sensor)
order by day, sensor
