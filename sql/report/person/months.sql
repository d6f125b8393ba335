-- One person's totals in each month that has a reading. A trip counts in the month in which it began, and a
-- night in that of its morning. Nights away are those whose 04:00 fell in a stay elsewhere than the home of that time; null without one.
with own as (from diary where user_id = $user_id),
own_places as (from places where user_id = $user_id),
recorded as (
    select date_trunc('month', local_date) as month, count(*) filter (hours_with_readings > 0) as days_recorded
    from daily_features
    where user_id = $user_id
    group by all
),
travelled as (
    select
        date_trunc('month', local_date) as month,
        sum(legs.distance_m) filter (mode = 'walk') / 1e3 as on_foot,
        sum(legs.distance_m) filter (mode = 'cycle') / 1e3 as by_bicycle,
        sum(legs.distance_m) filter (mode = 'road') / 1e3 as by_road,
        sum(legs.distance_m) filter (mode = 'rail') / 1e3 as by_rail,
        sum(legs.distance_m) filter (mode = 'air') / 1e3 as by_air,
        sum(legs.distance_m) filter (mode = 'unknown') / 1e3 as mode_unknown,
        sum(own.distance_m) filter (state = 'unknown') / 1e3 as across_gaps
    from own
    left join legs using (user_id, event_id)
    group by all
),
found as (select date_trunc('month', first_date) as month, count(*) as new_places from own_places group by all),
nights as (
    select date_trunc('month', morning) as month, count(*) as nights_known, sum((not is_at_home)::int)::bigint as nights_away
    from (
        select is_at_home, unnest(generate_series(
            (local_start_time - interval 4 hour)::date + interval 1 day,
            (local_end_time - interval 4 hour)::date::timestamp, interval 1 day
        )) as morning
        from own
        where place_id is not null
    )
    group by all
)
select
    strftime(month, '%Y-%m') as month, days_recorded,
    columns('^(on_foot|by_|mode_unknown|across_gaps)'),
    coalesce(new_places, 0) as new_places,
    coalesce(nights_known, 0) as nights_known,
    nights_away
from recorded
left join travelled using (month)
left join found using (month)
left join nights using (month)
order by month
