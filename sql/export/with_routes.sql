-- Events with the `route` and the `modes` of their legs. The times must match as well as the ids,
-- since `legs` may have been built from older events.
with trips as (
    select
        user_id,
        event_id,
        min(start_time) as start_time,
        max(end_time) as end_time,
        list(mode order by leg_id) as modes,
        flatten(list(route order by leg_id) filter (route is not null)) as points
    from legs
    group by user_id, event_id
)
select
    shown.*,
    modes,
    list_filter(points, lambda point, i: i = 1 or point != points[i - 1]) as route
from shown
left join trips using (user_id, event_id, start_time, end_time)
order by user_id, event_id
