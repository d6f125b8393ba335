-- The largest anomalies of each location and of the feed, largest first.
select
    location_id, kind,
    epoch(local_start_time)::bigint // 60 as start,
    (epoch(end_time) - epoch(start_time))::bigint // 60 as minutes,
    expected, observed
from load_anomalies
qualify row_number() over (partition by location_id order by rank) <= $max_per_location
order by rank
limit $max_rows
