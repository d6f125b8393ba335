-- How many anomalies there are of each kind, in all and since a date.
select kind, count(*) as spans, count(*) filter (local_start_time >= $since) as recent_spans
from load_anomalies
group by kind
order by kind
