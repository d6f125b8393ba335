-- Every day of each person's enrolment, up to the study's last, with the hours that each sensor covered.
-- Without a `from`, it begins with their first reading or, if they have none, with the study's.
-- Sensors that bring a history begin an enrolment only for those with no other, and not before the study.
with study as (
    select
        coalesce(min(local_date) filter (not list_contains($with_history, sensor)), min(local_date)) as first_day,
        max(local_date) as last_day
    from lifelog_days
    where "rows" > 0
),
seen as (
    select
        user_id,
        coalesce(
            min(local_date) filter (hours_covered > 0 and not list_contains($with_history, sensor)),
            greatest(min(local_date), any_value(first_day))
        ) as first_seen
    from lifelog_coverage
    cross join study
    group by user_id
),
enrolled as (
    select
        user_id,
        greatest(coalesce(first_date, first_seen, first_day), $first_kept::date) as first_date,
        least(last_date, last_day) as last_date
    from participants
    full join seen using (user_id)
    cross join study
    where last_day is not null
),
days as (select user_id, unnest(generate_series(first_date, last_date, interval 1 day))::date as local_date from enrolled)
select user_id, local_date, sensor, coalesce(hours_covered, 0) as hours_covered
from days
cross join (select distinct sensor from lifelog_days)
left join lifelog_coverage using (user_id, local_date, sensor)
order by user_id, local_date, sensor
