-- UbiqLog's lines as sensor readings, with their times as written. The misspelt key is the app's.
with objects as (
    select line, skipped, case when json_valid(text) then text::json end as object from lines
),
readings as (
    select
        line,
        skipped,
        lower(coalesce(object ->> 'sensor_name', json_keys(object)[1])) as kind,
        (object -> '$.*')[1] as body,
        case
            when kind in ('wifi', 'bluetooth', 'location', 'activity', 'call', 'sms', 'battery')
                then kind
            when kind in ('application', 'applicationsensor') then 'app'
            when kind = 'screen_interaction' then 'screen'
            when kind = 'sleepsensor' then 'sleep'
        end as sensor,
        object ->> 'timestamp' as outer_time,
        object ->> '$.sensor_data.percent' as battery_percent,
        kind in ('accelerometer', 'movement', 'ambientlight', 'audio', 'rawaudio', 'picture')
            or (kind = 'battery' and battery_percent is null) as is_unread
    from objects
)
select
    line,
    skipped or coalesce(is_unread, false) as skipped,
    case
        when kind is null then 'is not a JSON object'
        when sensor is null then 'is not a known kind of record'
    end as problem,
    if(regexp_matches(body ->> 'ProcessName', ':.*(service|remote|sync|push|daemon|background)', 'i'), 'process', sensor) as sensor,
    case kind
        when 'application' then body ->> 'Start'
        -- An activity's type is the one that begins at its end.
        when 'activity' then body ->> 'end'
        when 'applicationsensor' then body ->> 'timestamp'
        when 'screen_interaction' then body ->> 'start_timestamp'
        when 'battery' then outer_time
        when 'sleepsensor' then body ->> 'starttimestamp'
        else coalesce(body ->> 'time', body ->> 'Time', body ->> 'date')
    end as time,
    coalesce(body ->> 'End', body ->> 'end_timestamp', body ->> 'endtimestamp') as end_time,
    case kind
        when 'wifi' then body ->> 'BSSID'
        when 'bluetooth' then body ->> 'address'
        -- A name after a colon is a helper process of the same app.
        when 'application' then split_part(body ->> 'ProcessName', ':', 1)
        when 'applicationsensor' then body ->> 'appname'
        when 'screen_interaction' then 'on'
        when 'battery' then battery_percent
        when 'activity' then body ->> 'type'
        when 'call' then body ->> 'Number'
        when 'sms' then body ->> 'Address'
    end as value,
    body ->> 'Latitude' as latitude,
    coalesce(body ->> 'Longtitude', body ->> 'Longitude') as longitude,
    body ->> 'Accuracy' as accuracy_m,
    body ->> 'level' as rssi,
    body ->> 'Duration' as duration_s,
    case when kind in ('call', 'sms') then coalesce(body ->> 'Type', body ->> 'type') end as direction
from readings
order by line
