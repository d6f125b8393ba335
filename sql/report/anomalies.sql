-- One person's latest anomalies, and why each is one.
select
    strftime(local_start_time, '%a %-d %b %y, %H:%M') as start,
    if(state = 'moving', 'A trip', coalesce(place_label, 'An unnamed place')) as event,
    anomaly_reason as reason
from diary
where user_id = $user_id and is_anomaly
order by start_time desc
limit 10
