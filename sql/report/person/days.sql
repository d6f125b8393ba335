-- How far one person went on each day, and the share of it that is recorded: the share of its hours with a reading of
-- where they were, or the share in stays and trips if that is less. A stay alone may be inferred across a silence.
with located as (
    select distinct unnest(generate_series(
        date_trunc('hour', local_time),
        local_time + if(sensor in ('place', 'trip'), coalesce(end_time - time, interval 0 hour), interval 0 hour),
        interval 1 hour
    )) as hour
    from condensed_actions
    where user_id = $user_id and is_carried and sensor in ('location', 'cell', 'wifi', 'place', 'trip')
),
hours as (select hour::date as local_date, count(*) as hours from located group by all)
select
    local_date - date '1970-01-01' as day, round(distance_km, 1) as km,
    floor(100 * least(coalesce(stationary_minutes + moving_minutes, 0) / 1440, coalesce(hours, 0) / 24))::int as recorded_percent
from daily_features
left join hours using (local_date)
where user_id = $user_id
order by day
