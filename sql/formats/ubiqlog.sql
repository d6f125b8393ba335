-- UbiqLog's lines as sensor readings. The misspelt key is the app's. Both forms of date are the
-- phone's wall clock, so the zone's name is dropped.
with objects as (
    select line, skipped, case when json_valid(text) then text::json end as object from lines
),
readings as (
    select line, skipped, lower(json_keys(object)[1]) as kind, (object -> '$.*')[1] as body
    from objects
),
timed as (
    select
        *,
        case kind
            when 'application' then body ->> 'Start'
            -- An activity's type is the one that begins at its end.
            when 'activity' then body ->> 'end'
            else coalesce(body ->> 'time', body ->> 'Time', body ->> 'date')
        end as written,
        try_strptime(
            regexp_extract(written, '^.*?\d:\d\d:\d\d( [AP]M)?'),
            ['%m-%d-%Y %H:%M:%S', '%A, %B %d, %Y %I:%M:%S %p', '%A, %d %B %Y %H:%M:%S']
        ) as clock
    from readings
)
select
    line,
    skipped,
    case when kind is null then 'is not a JSON object' end as problem,
    case kind when 'application' then 'app' else kind end as sensor,
    coalesce(clock::varchar, written) as time,
    epoch(clock) as second,
    case kind
        when 'wifi' then body ->> 'BSSID'
        when 'bluetooth' then body ->> 'address'
        -- A name after a colon is a helper process of the same app.
        when 'application' then split_part(body ->> 'ProcessName', ':', 1)
        when 'activity' then body ->> 'type'
        when 'call' then body ->> 'Number'
        when 'sms' then body ->> 'Address'
    end as value,
    body ->> 'Latitude' as latitude,
    coalesce(body ->> 'Longtitude', body ->> 'Longitude') as longitude,
    body ->> 'Accuracy' as accuracy_m,
    body ->> 'level' as rssi,
    try_strptime(body ->> 'End', '%m-%d-%Y %H:%M:%S')::varchar as end_time,
    body ->> 'Duration' as duration_s,
    case when kind in ('call', 'sms') then coalesce(body ->> 'Type', body ->> 'type') end as direction
from timed
order by line
