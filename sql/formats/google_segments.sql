-- The segments of an export from Android or iOS: visits, trips and the points of paths. Android
-- wraps a point in an object and gives its time; iOS gives a string and minutes from the start.
with segments as (
    select line, entry::json as segment, segment ->> 'startTime' as start_time,
        segment ->> 'endTime' as end_time
    from entries
),
spans as (
    select
        *,
        segment -> '$.visit.topCandidate' as place,
        coalesce(place ->> 'placeId', place ->> 'placeID') as place_id,
        code(segment ->> '$.activity.topCandidate.type') as mode
    from segments
),
-- Android's profile says which of the places are home and work.
labelled as (
    select entry::json ->> 'placeId' as place_id, min(code(entry::json ->> 'label')) as label
    from side_entries
    group by all
),
steps as (select line, start_time, unnest(segment -> '$.timelinePath[*]') as step from segments)
select
    line,
    case
        when json_exists(segment, '$.visit') or mode = 'still' then 'place'
        when json_exists(segment, '$.activity') then 'trip'
    end as sensor,
    start_time as time,
    end_time,
    coalesce(place_id, nullif(mode, 'still')) as value,
    coalesce(code(place ->> 'semanticType'), label) as category,
    case when sensor = 'place' then coalesce(
        place ->> '$.placeLocation.latLng', place ->> 'placeLocation',
        segment ->> '$.activity.start.latLng', segment ->> '$.activity.start'
    ) end as point,
    case when sensor = 'trip' then metres(segment ->> '$.activity.distanceMeters') end as distance_m
from spans
left join labelled using (place_id)
where sensor is not null or coalesce(json_array_length(segment, '$.timelinePath'), 0) = 0
union all by name
select
    line,
    'location' as sensor,
    coalesce(
        step ->> 'time',
        try((
            start_time::timestamptz
            + to_minutes((step ->> 'durationMinutesOffsetFromStartTime')::bigint)
        )::varchar)
    ) as time,
    step ->> 'point' as point
from steps
order by line, time, point
