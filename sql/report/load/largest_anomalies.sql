-- The ten largest anomalies of the load.
select
    coalesce(left(location_id, 60), 'the whole network') as location,
    kind,
    strftime(local_start_time, '%Y-%m-%d %H:%M') as start,
    round((epoch(end_time) - epoch(start_time)) / 3600, 1) as hours,
    measure,
    round(expected)::bigint as expected,
    observed
from load_anomalies
order by rank
limit 10
