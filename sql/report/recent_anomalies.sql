-- The anomalies of the load that reach into the days since a date, largest first.
select location_id, kind, local_start_time, (epoch(end_time) - epoch(start_time)) / 3600 as hours, measure, expected, observed
from load_anomalies
where local_start_time + (end_time - start_time) > $since
order by rank
