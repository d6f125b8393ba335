-- The raw signals of an export from Android: fixes, Wi-Fi scans and detected activities.
with signals as (
    select line, entry::json as signal, likeliest(json_transform(
        signal -> '$.activityRecord.probableActivities', '[{"type": "VARCHAR", "confidence": "DOUBLE"}]'
    )) as activity
    from entries
),
heard as (
    select line, signal, unnest(signal -> '$.wifiScan.devicesRecords[*]') as access_point from signals
)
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
select
    line,
    'wifi' as sensor,
    signal ->> '$.wifiScan.deliveryTime' as time,
    access_point ->> 'mac' as value,
    access_point ->> 'rawRssi' as rssi
from heard
order by line, value
