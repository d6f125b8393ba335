-- Sections 5.2.4 and 5.3.3: what people did, stored routine by routine, fewest contrasts first.
with contrasting as (
    select user_id, cluster_id, count(contrast_sets.event_id) / count(*) as share
    from diary
    left join contrast_sets using (user_id, cluster_id, event_id)
    where cluster_id is not null
    group by all
)
select actions.*
from scanned_actions() as actions
left join contrasting using (user_id, cluster_id)
where not is_context_sensor(sensor)
order by user_id, share, cluster_id, time, sensor, value, direction, duration_minutes
