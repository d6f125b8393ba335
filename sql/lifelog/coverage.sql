-- For each day on which a user has any reading, the hours of the clock in which each sensor had one.
-- An action with an end covers the hours that it touches.
with spans as (
    select
        user_id,
        sensor,
        date_trunc('hour', local_time) as first_hour,
        local_time + to_microseconds(greatest(epoch_us(end_time) - epoch_us(time) - 1, 0)) as until
    from condensed_actions
),
hours as (
    select distinct user_id, sensor, unnest(generate_series(first_hour, last_hour, interval 1 hour)) as hour
    from (select distinct user_id, sensor, first_hour, date_trunc('hour', until) as last_hour from spans)
),
covered as (select user_id, sensor, hour::date as local_date, count(*) as hours from hours group by all),
counted as (select user_id, sensor, local_date, sum(readings)::bigint as readings from condensed_actions group by all),
owned as (select distinct user_id, sensor, 0 as nothing from covered)
select
    user_id,
    local_date,
    sensor,
    coalesce(readings, nothing) as readings,
    coalesce(hours, nothing) as hours_covered
from (select distinct user_id, local_date from covered)
cross join sensors
left join owned using (user_id, sensor)
left join covered using (user_id, sensor, local_date)
left join counted using (user_id, sensor, local_date)
order by user_id, local_date, sensor
