-- Device Analyzer's lines as sensor readings. Keys about the hardware are skipped. A cell is
-- logged as two lines, its id and then its area, and is read at the second.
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
        coalesce(
            last_value(case when key = 'phone|celllocation|cid' then logged end ignore nulls)
                over (order by line),
            $last_cell_id::varchar
        ) as cell_id,
        case
            when key like 'wifi|scan|%|level' then 'wifi'
            when key like 'bluetooth|found|%|rssi' then 'bluetooth'
            -- Android reports -1 when it has no cell.
            when key = 'phone|celllocation|lac' and cell_id <> '-1' then 'cell'
            when key in ('phone|calling', 'phone|ringing') then 'call'
            when key in ('sms|sent', 'sms|received') then 'sms'
            when key = 'hf|app' then 'app'
            when key = 'screen|power' then 'screen'
        end as sensor
    from fields
)
select
    line,
    case when coalesce(key, '') = '' then 'has fewer than 5 fields' end as problem,
    skipped or (sensor is null and problem is null) as skipped,
    cell_id,
    sensor,
    time,
    case
        when sensor in ('wifi', 'bluetooth') then split_part(key, '|', 3)
        when sensor = 'cell' then logged || '-' || cell_id
        -- What follows is the kind of number, or the app's screen.
        else regexp_extract(logged, '^[^,/]*')
    end as value,
    case when sensor in ('wifi', 'bluetooth') then logged end as rssi,
    case
        when key in ('phone|calling', 'sms|sent') then 'outgoing'
        when key in ('phone|ringing', 'sms|received') then 'incoming'
    end as direction
from named
order by line
