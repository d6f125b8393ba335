-- A reading for each access point of a raw signal. Android's export and Takeout name the list differently.
create macro wifi_readings(signal) as list_transform(
    json_extract(signal, '$.wifiScan.devicesRecords[*]') || json_extract(signal, '$.wifiScan.devices[*]'),
    lambda access_point: {
        'sensor': 'wifi',
        'time': signal ->> '$.wifiScan.deliveryTime',
        'value': access_point ->> 'mac',
        'rssi': access_point ->> 'rawRssi'
    }
);
