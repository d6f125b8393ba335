-- The raw signals of an export from Android: fixes, Wi-Fi scans and detected activities.
with signals as (
    select
        line,
        entry::json as signal,
        likeliest(json_transform(
            signal -> '$.activityRecord.probableActivities', '[{"type": "VARCHAR", "confidence": "DOUBLE"}]'
        )) as activity,
        coalesce(signal ->> '$.position.LatLng', signal ->> '$.position.latLng') as point,
        signal ->> '$.position.accuracyMeters' as accuracy_m,
        null::varchar as device
    from entries
)
from signal_rows(signals)
order by line, value
