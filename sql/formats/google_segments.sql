-- The segments of an export from Android or iOS: visits, trips and the points of paths. Android
-- wraps a point in an object and gives its time; iOS gives a string and minutes from the start.
with segments as (
    select line, entry::json as segment, segment ->> 'startTime' as start_time,
        segment ->> 'endTime' as end_time
    from entries
),
visits as (select *, segment -> '$.visit.topCandidate' as place from segments),
steps as (select line, start_time, unnest(segment -> '$.timelinePath[*]') as step from segments)
select
    line,
    case
        when json_exists(segment, '$.visit') then 'place'
        when json_exists(segment, '$.activity') then 'trip'
    end as sensor,
    start_time as time,
    end_time,
    coalesce(
        place ->> 'placeId', place ->> 'placeID', lower(segment ->> '$.activity.topCandidate.type')
    ) as value,
    nullif(lower(place ->> 'semanticType'), 'unknown') as category,
    coalesce(place ->> '$.placeLocation.latLng', place ->> 'placeLocation') as point
from visits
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
