-- The raw signals of an export from Android: fixes, Wi-Fi scans and detected activities.
with signals as (select line, entry::json as signal from entries),
heard as (
    select line, signal, unnest(signal -> '$.wifiScan.devicesRecords[*]') as device from signals
)
select
    line,
    case
        when json_exists(signal, '$.position') then 'location'
        when json_exists(signal, '$.activityRecord.probableActivities[0]') then 'activity'
    end as sensor,
    coalesce(signal ->> '$.position.timestamp', signal ->> '$.activityRecord.timestamp') as time,
    coalesce(signal ->> '$.position.LatLng', signal ->> '$.position.latLng') as point,
    signal ->> '$.position.accuracyMeters' as accuracy_m,
    lower(signal ->> '$.activityRecord.probableActivities[0].type') as value
from signals
anti join heard using (line)
union all by name
select
    line,
    'wifi' as sensor,
    signal ->> '$.wifiScan.deliveryTime' as time,
    device ->> 'mac' as value,
    device ->> 'rawRssi' as rssi
from heard
order by line, value
