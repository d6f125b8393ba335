-- The size of the lifelog, and the share of nights that people spend at home.
select
    count(distinct user_id) as users,
    count(*) filter (state = 'stationary') as stays,
    count(*) filter (state = 'moving') as trips,
    (select count(*) from places) as places,
    (select count(*) from event_clusters) as routines,
    (select sum(nights) filter (role = 'home') / nullif(sum(nights), 0) from places) as nights_at_home
from events
