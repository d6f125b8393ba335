-- The days on which a user has a known state, or on which a reading began or counts.
select user_id, local_date from lifelog_actions
union
select user_id, timezone(timezone, counted_at(time, end_time))::date
from lifelog_actions
where end_time is not null and not is_context_sensor(sensor) and sensor not in ('call', 'sms', 'screen')
union
select user_id, span_date from diary_spans() where state != 'unknown'
order by all
