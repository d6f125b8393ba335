-- A monthly file of an older Takeout: visits, the visits within them, trips, and their timed points.
with objects as (select line, entry::json as object from entries),
spans as (
    select line, 'place' as sensor, unnest(
        [object -> 'placeVisit'] || (object -> '$.placeVisit.childVisits[*]')
    ) as span
    from objects
    where json_exists(object, '$.placeVisit')
    union all
    select line, case when span is not null then 'trip' end, span
    from (select line, object -> 'activitySegment' as span, object from objects)
    where not json_exists(object, '$.placeVisit')
),
steps as (select line, unnest(span -> '$.simplifiedRawPath.points[*]') as step from spans)
select
    line,
    sensor,
    coalesce(span ->> '$.duration.startTimestamp', span ->> '$.duration.startTimestampMs') as time,
    coalesce(span ->> '$.duration.endTimestamp', span ->> '$.duration.endTimestampMs') as end_time,
    coalesce(span ->> '$.location.placeId', lower(span ->> 'activityType')) as value,
    nullif(replace(lower(span ->> '$.location.semanticType'), 'type_', ''), 'unknown') as category,
    'E7:' || (span ->> '$.location.latitudeE7') || ',' || (span ->> '$.location.longitudeE7') as point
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
