-- Every measure of each span.
select * exclude (user_id, span_start, listening, running_sensors)
    replace (round(span_minutes, 3) as span_minutes, round(sensed_share, 6) as sensed_share)
from observation
left join mobility using (span_id)
left join trips using (span_id)
left join rhythm using (span_id)
left join contact using (span_id)
left join phone_use using (span_id)
left join activity using (span_id)
left join numbers using (span_id)
order by span_id
