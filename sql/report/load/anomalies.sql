-- The anomalies that reach into the days since a date, and then the largest others of each location
-- and of the feed. Each group has its largest first.
select
    location_id, kind,
    epoch(local_start_time)::bigint // 60 as start,
    (epoch(end_time) - epoch(start_time))::bigint // 60 as minutes,
    expected, observed,
    local_start_time + (end_time - start_time) > $since as is_recent
from load_anomalies
qualify is_recent or row_number() over (partition by location_id order by rank) <= $max_per_location
order by is_recent desc, rank
limit $max_rows
