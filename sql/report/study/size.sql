-- The size of the lifelog, the share of nights that people spend at home, and how much of it is unusual or known.
select
    count(distinct user_id) as users,
    count(*) filter (state = 'stationary') as stays,
    count(*) filter (state = 'moving') as trips,
    (select count(*) from places) as places,
    (select count(*) from event_clusters) as routines,
    (
        select sum(nights * is_at_home::int) / nullif(sum(nights) filter (is_at_home is not null), 0)
        from (
            select is_at_home, (local_end_time - interval 4 hour)::date - (local_start_time - interval 4 hour)::date as nights
            from diary
            where place_id is not null
        )
    ) as nights_at_home,
    (select avg(is_anomaly::int) from diary where state != 'unknown') as unusual_share,
    sum(duration_minutes) filter (state != 'unknown') / nullif(sum(duration_minutes), 0) as known_share
from events
