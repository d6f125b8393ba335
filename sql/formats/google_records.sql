-- Takeout's Records.json: a fix for each entry, and the likeliest activity of each detection.
-- Old files call the detections `activitys`, and their candidates `activities`.
with parsed as (
    select line, unnest(json_transform(entry, '{
        "timestamp": "VARCHAR", "timestampMs": "VARCHAR", "accuracy": "VARCHAR",
        "latitudeE7": "VARCHAR", "longitudeE7": "VARCHAR", "deviceTag": "BIGINT",
        "activity": ["JSON"], "activitys": ["JSON"]
    }'))
    from entries
),
detections as (
    select line, deviceTag, unnest(json_transform(detection, '{
        "timestamp": "VARCHAR", "timestampMs": "VARCHAR",
        "activity": [{"type": "VARCHAR", "confidence": "DOUBLE"}],
        "activities": [{"type": "VARCHAR", "confidence": "DOUBLE"}]
    }'))
    from (select line, deviceTag, unnest(coalesce(activity, activitys)) as detection from parsed)
)
select
    line,
    'location' as sensor,
    coalesce(timestamp, timestampMs) as time,
    'E7:' || latitudeE7 || ',' || longitudeE7 as point,
    accuracy as accuracy_m,
    deviceTag as device
from parsed
union all by name
select
    line,
    likeliest(coalesce(activity, activities)) as value,
    case when value is not null then 'activity' end as sensor,
    coalesce(timestamp, timestampMs) as time,
    deviceTag as device
from detections
order by line, sensor desc, time
