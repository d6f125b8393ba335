-- Takeout's Records.json: a fix for each entry, and the likeliest activity of each detection.
with parsed as (
    select line, unnest(json_transform(entry, '{
        "timestamp": "VARCHAR", "timestampMs": "VARCHAR", "accuracy": "VARCHAR",
        "latitudeE7": "VARCHAR", "longitudeE7": "VARCHAR",
        "activity": [
            {"timestamp": "VARCHAR", "timestampMs": "VARCHAR", "activity": [{"type": "VARCHAR"}]}
        ]
    }'))
    from entries
)
select
    line,
    'location' as sensor,
    coalesce(timestamp, timestampMs) as time,
    'E7:' || latitudeE7 || ',' || longitudeE7 as point,
    accuracy as accuracy_m
from parsed
union all by name
select
    line,
    'activity' as sensor,
    coalesce(detection.timestamp, detection.timestampMs) as time,
    lower(detection.activity[1].type) as value
from (select line, unnest(activity) as detection from parsed)
order by line, sensor desc, time
