-- A monthly file of an older Takeout: visits, the visits within them, trips, and their timed points.
-- The waypoints of a trip have no times, and are a route that Google guessed.
with objects as (select line, entry::json as object from entries),
visits as (
    select line, unnest([object -> 'placeVisit'] || (object -> '$.placeVisit.childVisits[*]')) as span
    from objects
    where json_exists(object, '$.placeVisit')
),
segments as (
    select
        line,
        object -> 'activitySegment' as span,
        code(coalesce(span ->> 'activityType', span ->> '$.activities[0].activityType')) as mode
    from objects
    where not json_exists(object, '$.placeVisit')
),
spans as (
    select line, span, 'place' as sensor, span -> 'location' as location from visits
    union all by name
    select line, span, 'place' as sensor, span -> 'startLocation' as location
    from segments
    where mode = 'still'
    union all by name
    select line, span, case when span is not null then 'trip' end as sensor, mode
    from segments
    where mode is distinct from 'still'
),
steps as (select line, unnest(span -> '$.simplifiedRawPath.points[*]') as step from spans)
select
    line,
    sensor,
    coalesce(span ->> '$.duration.startTimestamp', span ->> '$.duration.startTimestampMs') as time,
    coalesce(span ->> '$.duration.endTimestamp', span ->> '$.duration.endTimestampMs') as end_time,
    coalesce(location ->> 'placeId', mode) as value,
    code(location ->> 'semanticType') as category,
    coalesce(
        nullif(location ->> 'name', ''), replace(location ->> 'address', chr(10), ', ')
    ) as place_name,
    coalesce(
        'E7:' || (location ->> 'latitudeE7') || ',' || (location ->> 'longitudeE7'),
        'E7:' || (span ->> 'centerLatE7') || ',' || (span ->> 'centerLngE7')
    ) as point,
    case when sensor = 'trip' then coalesce(
        metres(span ->> 'distance'),
        metres(span ->> '$.transitPath.distanceMeters'),
        metres(span ->> '$.waypointPath.distanceMeters'),
        metres(span ->> '$.simplifiedRawPath.distanceMeters')
    ) end as distance_m
from spans
union all by name
select
    line,
    'location' as sensor,
    coalesce(step ->> 'timestamp', step ->> 'timestampMs') as time,
    'E7:' || (step ->> 'latE7') || ',' || (step ->> 'lngE7') as point,
    step ->> 'accuracyMeters' as accuracy_m
from steps
order by line, time, value, point
