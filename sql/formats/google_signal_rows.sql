-- The readings of raw signals: a fix, an activity, or one for each access point of a Wi-Fi scan.
-- The table `source` has `line`, `signal`, `activity`, `point`, `accuracy_m` and `device`.
create macro signal_rows(source) as table
with heard as (
    select line, device, signal ->> '$.wifiScan.deliveryTime' as time, unnest(
        -- Android's export and Takeout name the list differently.
        json_extract(signal, '$.wifiScan.devicesRecords[*]') || json_extract(signal, '$.wifiScan.devices[*]')
    ) as access_point
    from query_table(source)
)
select
    line,
    case
        when json_exists(signal, '$.position') then 'location'
        when activity is not null then 'activity'
    end as sensor,
    coalesce(signal ->> '$.position.timestamp', signal ->> '$.activityRecord.timestamp') as time,
    point,
    accuracy_m,
    activity as value,
    device
from query_table(source)
anti join heard using (line)
union all by name
select line, device, 'wifi' as sensor, time, access_point ->> 'mac' as value, access_point ->> 'rawRssi' as rssi
from heard;
