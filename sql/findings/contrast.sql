-- One event of a large routine that contrasts with all or most of the others.
select
    user_id,
    local_date,
    start_hour,
    coalesce(label, 'place ' || events.place_id) as place,
    array_to_string(unusual_actions[:3], ', ') as actions
from contrast_sets
join events using (user_id, event_id)
join event_clusters using (user_id, cluster_id)
join places on (places.user_id, places.place_id) = (events.user_id, events.place_id)
where len(unusual_actions) > 0
order by label is null, len(contrasts_with) desc, len(unusual_actions), user_id, event_id
limit 1
