-- OwnTracks' messages. A location gives a fix, and the battery, access point and motion that came
-- with it. The crossing of a region's edge gives a fix. A waypoint is a region, and not a visit.
with given as (
    from entries union all by name select null::varchar as received where false
),
parsed as (
    select line, received, json_valid(entry) as is_json, unnest(json_transform(
        case when json_valid(entry) then entry else '{}' end,
        '{
            "_type": "VARCHAR", "tst": "VARCHAR", "lat": "VARCHAR", "lon": "VARCHAR",
            "acc": "VARCHAR", "batt": "VARCHAR", "topic": "VARCHAR", "tid": "VARCHAR",
            "BSSID": "VARCHAR", "motionactivities": ["VARCHAR"], "t": "VARCHAR",
            "created_at": "VARCHAR", "isorcv": "VARCHAR"
        }'
    ))
    from given
),
messages as (
    select
        *,
        -- A beacon's transition has the position of the region, if any.
        _type = 'location' or (_type = 'transition' and lat is not null and t is distinct from 'b') as is_fix,
        coalesce(nullif(regexp_extract(topic, '^[^/]+/([^/]+/[^/]+)', 1), ''), tid) as device
    from parsed
),
states as (
    select line, device, coalesce(created_at, tst) as time, unnest([
        {'sensor': 'battery', 'value': case when batt not like '-%' then batt end},
        -- iOS leaves out the leading zero of each byte.
        {'sensor': 'wifi', 'value': regexp_replace(lower(BSSID), '\b(\w)\b', '0\1', 'g')},
        {'sensor': 'activity', 'value': motion(motionactivities)}
    ], recursive := true)
    from messages
    where _type = 'location'
)
select
    line,
    case when is_fix then 'location' end as sensor,
    tst as time,
    lat as latitude,
    lon as longitude,
    acc as accuracy_m,
    -- A message at a region's edge says that the phone has moved, however old its fix is. A server
    -- may receive any message twice, so its time counts only for a ping.
    case
        when _type = 'location' and coalesce(t, '') not in ('b', 'c', 'C', 'v')
            then coalesce(created_at, case when t = 'p' then coalesce(isorcv, received) end)
    end as sent_time,
    device,
    case when not is_json then 'is not valid JSON' end as problem
from messages
union all by name
select * from states where value <> '' and time is not null
order by line, sensor
