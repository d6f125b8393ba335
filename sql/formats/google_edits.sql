-- Takeout's Timeline Edits.json: raw signals, and visits and trips as inferred or as edited.
-- An inferred segment gives way to edits that cover most of it.
with edits as (
    select
        line,
        entry::json ->> 'deviceId' as device,
        entry::json -> '$.rawSignal.signal' as signal,
        json_exists(entry, '$.userEditedSemanticSegment') as is_edited,
        coalesce(entry::json -> 'userEditedSemanticSegment', entry::json -> 'inferredSemanticSegment') as span
    from entries
),
edited as (
    select distinct
        epoch(try_cast(entry::json ->> 'startTime' as timestamptz)) as start_s,
        epoch(try_cast(entry::json ->> 'endTime' as timestamptz)) as end_s
    from side_entries
),
segments as (
    select
        *,
        epoch(try_cast(span ->> 'startTime' as timestamptz)) as start_s,
        epoch(try_cast(span ->> 'endTime' as timestamptz)) as end_s,
        span -> '$.segment.visit.topCandidate' as place,
        span -> '$.segment.activity' as activity,
        code(activity ->> '$.topCandidate.type') as mode,
        coalesce(place -> 'placeLocation', case when mode = 'still' then activity -> 'start' end) as spot
    from edits
    where span is not null
),
overruled as (
    select line, true as is_overruled
    from segments
    join edited on edited.start_s < segments.end_s and edited.end_s > segments.start_s
    where not is_edited
    group by line, segments.start_s, segments.end_s
    having 2 * sum(least(edited.end_s, segments.end_s) - greatest(edited.start_s, segments.start_s))
        > segments.end_s - segments.start_s
),
signals as (
    select
        *,
        likeliest(list_transform(
            json_extract(signal, '$.activityRecord.detectedActivities[*]'),
            lambda guess: {'type': guess ->> 'activityType', 'confidence': try_cast(guess ->> 'probability' as double)}
        )) as activity,
        'E7:' || (signal ->> '$.position.point.latE7') || ',' || (signal ->> '$.position.point.lngE7') as point,
        (try_cast(signal ->> '$.position.accuracyMm' as double) / 1000)::varchar as accuracy_m
    from edits
    where span is null
)
select
    line,
    case
        when is_overruled then null
        when place is not null or mode = 'still' then 'place'
        when activity is not null then 'trip'
    end as sensor,
    span ->> 'startTime' as time,
    span ->> 'endTime' as end_time,
    coalesce(place ->> 'placeId', nullif(mode, 'still')) as value,
    code(place ->> 'semanticType') as category,
    'E7:' || (spot ->> 'latE7') || ',' || (spot ->> 'lngE7') as point,
    case when sensor = 'trip' then metres(activity ->> 'distanceMeters') end as distance_m
from segments
left join overruled using (line)
union all by name
from signal_rows(signals)
order by line, value
