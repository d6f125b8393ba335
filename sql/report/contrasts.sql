-- One person's surest contrasts, with their routines.
select
    comparison, group_name, actions, found.events, support, other_support, start_hour,
    case state when 'moving' then 'on the move' when 'stationary' then 'at ' || coalesce(label, 'an unnamed place') end as doing
from action_contrasts as found
left join event_clusters using (user_id, cluster_id)
where user_id = $user_id
order by corrected_p, comparison, cluster_id, group_name, actions
limit 10
