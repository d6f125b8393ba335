-- One person's anomalies, and why each is one.
select event_id, coalesce(anomaly_reason, 'It fits no routine.') as reason
from diary
where user_id = $user_id and is_anomaly
order by event_id
