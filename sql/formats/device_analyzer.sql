-- Device Analyzer's lines as sensor readings. Keys about the hardware are skipped. A line that
-- `is_part` of a call, a cell or a fix is read together with its neighbours, by another statement.
with fields as (
    select
        line,
        skipped,
        unnest(regexp_extract(
            text, '^[^;]*;[^;]*;([^;]*);([^;]+);(.*)$', ['time', 'key', 'logged']
        ))
    from lines
),
named as (
    select
        *,
        case
            when key like 'wifi|scan|%|level' or key like 'wifi|connected|%|rssi' then 'wifi'
            when key like 'bluetooth|found|%|rssi' then 'bluetooth'
            when regexp_full_match(key, '(phone\|)?celllocation\|(cid|lac|basestationid)') then 'cell'
            when regexp_full_match(key, 'location\|(latitude|longitude|latlon)') then 'location'
            when regexp_full_match(key, 'phone\|(calling|ringing|offhook|idle)|startup') then 'call'
            when key in ('sms|sent', 'sms|received') then 'sms'
            when key = 'hf|app' then 'app'
            when key in ('screen|power', 'phone|keyguardremoved') then 'screen'
            when key = 'power|battery|level' then 'battery'
        end as sensor
    from fields
)
select
    line,
    case when coalesce(key, '') = '' then 'has fewer than 5 fields' end as problem,
    skipped or (sensor is null and problem is null) as skipped,
    coalesce(sensor in ('call', 'cell', 'location'), false) as is_part,
    sensor,
    time,
    string_split(key, '|')[-1] as key,
    logged,
    case
        when sensor in ('wifi', 'bluetooth') then split_part(named.key, '|', 3)
        when named.key = 'phone|keyguardremoved' then 'unlock'
        -- What follows is the kind of number, or the app's screen.
        else regexp_extract(logged, '^[^,/]*')
    end as value,
    case when sensor in ('wifi', 'bluetooth') then logged end as rssi,
    case when named.key like 'wifi|connected|%' then 'connected' end as category,
    case named.key when 'sms|sent' then 'outgoing' when 'sms|received' then 'incoming' end as direction
from named
order by line
