-- The surest contrast between a labelled routine and a person's others.
select user_id, label, array_to_string(actions, ' with ') as actions, support, other_support
from action_contrasts
join event_clusters using (user_id, cluster_id)
where comparison = 'between_routines' and label is not null
order by corrected_p, user_id, cluster_id
limit 1
