-- How many anomalies there are of each kind.
select kind, count(*) as spans
from load_anomalies
group by kind
order by kind
