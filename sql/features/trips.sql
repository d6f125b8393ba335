-- The trips that began in each span in which the person's state is known at all.
create table trips as
select span_id, count(distinct pieces.start_time) filter (state = 'moving' and pieces.start_time >= spans.start_time) as trips
from event_pieces as pieces join spans using (span_id)
where state != 'unknown'
group by span_id
