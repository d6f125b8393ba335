-- The size of the lifelog, and how many nights people spend at their commonest place.
select
    count(distinct user_id) as users,
    count(*) filter (state = 'stationary') as stays,
    count(*) filter (state = 'moving') as trips,
    (select count(*) from places) as places,
    (select count(*) from event_clusters) as routines,
    (
        select sum(most) / sum(nights)
        from (select max(nights) as most, sum(nights) as nights from places group by user_id)
    ) as nights_at_one_place
from events
