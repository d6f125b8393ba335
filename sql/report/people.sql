-- The people to show: those with a contrast first, then those with most labels and routine.
select user_id
from diary
left join places using (user_id, place_id)
group by user_id
order by
    user_id in (select user_id from action_contrasts) desc,
    count(distinct place_id) filter (label_source = 'given') desc,
    count(cluster_id) desc,
    user_id
limit $most
