-- GeoJSON's features: timed points, lines with a time for each position, and Overland's motion,
-- battery, visits and trips. A `date` is not read as a time: Google's saved places have one.
with parsed as (
    select
        line,
        entry::json -> '$.geometry.coordinates' as coordinates,
        -- The depth of the coordinates tells a point from a line, however their type is spelt.
        json_type(coordinates, '$[0]') = 'ARRAY' as has_many_points,
        json_transform(entry::json -> 'properties', '"MAP(VARCHAR, VARCHAR)"') as properties,
        list_transform(map_keys(properties), lambda key: lower(key)) as keys,
        map_values(properties) as texts,
        coalesce(
            entry::json -> '$.properties.coordinateProperties.times',
            entry::json -> '$.properties.coordTimes',
            entry::json -> '$.properties.times'
        ) as times,
        entry::json ->> '$.properties.motion[*]' as motions
    from entries
),
features as (
    select
        * exclude (keys, texts),
        property(keys, texts, [
            'time', 'timestamp', 'datetime', 'date_time', 'when', 'recorded_at', 'tst', 'time_long'
        ]) as time,
        property(keys, texts, ['horizontal_accuracy', 'accuracy', 'accuracy_m', 'acc']) as accuracy_m,
        -- Apple's mark for an invalid fix is a negative accuracy under this name.
        case
            when try_cast(property(keys, texts, ['horizontal_accuracy']) as double) < 0 then 'false'
            else property(keys, texts, ['valid', 'is_valid', 'fix', 'fix_quality'])
        end as is_valid,
        property(keys, texts, ['fix_type', 'fixtype']) as fix_type,
        property(keys, texts, ['status']) as status,
        property(keys, texts, ['device_id', 'deviceid', 'device']) as device,
        try_cast(property(keys, texts, ['battery_level', 'battery', 'batt', 'bat']) as double) as charge,
        case
            when properties['type'] = 'trip' and properties['end'] is not null then 'trip'
            when properties['arrival_date'] is not null and properties['departure_date'] is not null then 'place'
            -- Overland's other events repeat the last position that it knew.
            when not has_many_points and time is not null
                and not (properties['action'] is not null and 'battery_state' in keys) then 'location'
        end as sensor,
        has_many_points and json_array_length(times) > 0 as is_track
    from parsed
),
tracks as (
    select
        line,
        device,
        case
            when json_type(coordinates, '$[0][0]') = 'ARRAY' then coordinates -> '$[*][*]'
            else coordinates -> '$[*]'
        end as positions,
        case when json_type(times, '$[0]') = 'ARRAY' then times ->> '$[*][*]' else times ->> '$[*]' end as moments,
        len(positions) as points,
        len(positions) <> len(moments) as is_uneven
    from features
    where is_track
),
steps as (
    select
        line, device, points, is_uneven, unnest(positions) as position, unnest(moments) as time,
        unnest(range(1, points + 1)) as step
    from tracks
),
states as (
    select line, time, device, unnest([
        -- Overland gives the charge as a fraction.
        {'sensor': 'battery', 'value': case when charge between 0 and 100 then round(
            charge * case when charge <= 1 and (properties['battery_state'] is not null or charge % 1 > 0) then 100 else 1 end
        )::integer::varchar end},
        {'sensor': 'activity', 'value': motion(motions)}
    ], recursive := true)
    from features
    where sensor = 'location'
)
select
    line,
    sensor,
    case sensor when 'trip' then properties['start'] when 'place' then properties['arrival_date'] else time end as time,
    case sensor when 'trip' then properties['end'] when 'place' then properties['departure_date'] end as end_time,
    case when sensor <> 'trip' then coordinates ->> 1 end as latitude,
    case when sensor <> 'trip' then coordinates ->> 0 end as longitude,
    case when sensor = 'trip' then properties['mode'] end as value,
    case when sensor = 'trip' then nullif(properties['distance'], '0') end as distance_m,
    accuracy_m,
    is_valid,
    fix_type,
    status,
    device
from features
where is_track is not true
union all by name
select
    line,
    'location' as sensor,
    time,
    position ->> 1 as latitude,
    position ->> 0 as longitude,
    case when step = points then 'track_end' end as value,
    case when is_uneven then 'its line has not one time for each position' end as problem,
    device,
    step
from steps
union all by name
select * from states where value is not null
order by line, step, sensor
