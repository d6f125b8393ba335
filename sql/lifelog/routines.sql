-- Routines as a person needs to see them for labelling. As CSV, the result is a file of labels.
select
    user_id, cluster_id, label, state,
    strftime(make_timestamp((start_hour * 36e8)::bigint), '%H:%M') as starts,
    strftime(make_timestamp((end_hour * 36e8)::bigint), '%H:%M') as ends,
    array_to_string([['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'][day] for day in weekdays], ' ') as weekdays,
    days, times_per_week
from event_clusters
where coalesce(user_id = $user_id::varchar, true) and state != 'unknown'
order by user_id, rank
