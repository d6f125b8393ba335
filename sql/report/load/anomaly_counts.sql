-- How many anomalies there are of each kind, and how many of them reach into the days since a date.
select kind, count(*) as spans, count(*) filter (local_start_time + (end_time - start_time) > $since) as recent_spans
from load_anomalies
group by kind
order by kind
