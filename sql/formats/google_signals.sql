-- The raw signals of an export from Android: fixes, Wi-Fi scans and detected activities.
with signals as (
    select line, entry::json as signal, likeliest(json_transform(
        signal -> '$.activityRecord.probableActivities', '[{"type": "VARCHAR", "confidence": "DOUBLE"}]'
    )) as activity
    from entries
),
heard as (select line, unnest(wifi_readings(signal), recursive := true) from signals)
select
    line,
    case
        when json_exists(signal, '$.position') then 'location'
        when activity is not null then 'activity'
    end as sensor,
    coalesce(signal ->> '$.position.timestamp', signal ->> '$.activityRecord.timestamp') as time,
    coalesce(signal ->> '$.position.LatLng', signal ->> '$.position.latLng') as point,
    signal ->> '$.position.accuracyMeters' as accuracy_m,
    activity as value
from signals
anti join heard using (line)
union all by name
select * from heard
order by line, value
