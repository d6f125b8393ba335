-- One row per user and day with a reading or a known state. An event counts by its share of the day.
-- A measure is null where the phone lacks its sensor, or nothing was seen that it could come from.
with spans as (from diary_spans()),
owned as (
    select
        user_id,
        max(0) filter (sensor = 'call') as no_calls,
        max(0) filter (sensor = 'sms') as no_messages,
        max(0) filter (sensor = 'bluetooth') as no_devices
    from lifelog_actions
    group by user_id
),
logged as (
    select
        user_id,
        local_date,
        count(*) filter (sensor = 'call') as calls,
        sum(epoch_us(end_time) - epoch_us(time)) filter (sensor = 'call') / 6e7 as call_minutes,
        count(*) filter (sensor = 'sms') as messages,
        count(distinct value) filter (sensor in ('call', 'sms')) as contacts,
        count(distinct value) filter (sensor = 'bluetooth') as nearby_devices,
        count(distinct hour(local_time)) as hours_with_readings
    from lifelog_actions
    group by all
),
states as (
    select
        user_id,
        span_date as local_date,
        coalesce(sum(span_minutes) filter (state = 'stationary'), 0) as stationary_minutes,
        coalesce(sum(span_minutes) filter (state = 'moving'), 0) as moving_minutes,
        sum(span_minutes * observed_minutes / duration_minutes) as observed_minutes,
        coalesce(sum(span_minutes) filter (list_contains(labels, 'home')), 0) as home_minutes,
        if(
            bool_or(state = 'moving'),
            sum(distance_m * span_minutes / duration_minutes),
            max(0) filter (latitude is not null)
        ) / 1000 as distance_km,
        (
            epoch(timezone(arg_max(timezone, span_start), (span_date + 1)::timestamp))
            - epoch(timezone(arg_min(timezone, span_start), span_date::timestamp))
        ) / 60 as day_minutes
    from spans
    where state != 'unknown'
    group by user_id, span_date
),
-- A silence between two places hides at least the way between them. If it spans midnight, nothing
-- says on which day, so only a short way is shared out.
silences as (
    select
        user_id,
        span_date as local_date,
        sum(distance_m * span_minutes / duration_minutes) / 1000 as silent_km,
        bool_or(distance_m > 1000 and (span_start, span_end) != (start_time, end_time)) as is_undated
    from spans
    where state = 'unknown' and distance_m > 0
    group by user_id, span_date
),
-- A stay is here too, with no mode, so that a day without trips has zeros.
leg_spans as (
    select
        user_id,
        span_date as local_date,
        mode,
        (epoch_us(least(legs.end_time, span_end)) - epoch_us(greatest(legs.start_time, span_start))) / 6e7 as minutes,
        legs.distance_m / 1000 * minutes / legs.duration_minutes as km
    from spans
    left join legs using (user_id, event_id)
    where state != 'unknown' and minutes > 0
),
-- That a mode has no legs says nothing on a day when most travel is in an unknown mode.
modes as (
    select
        user_id,
        local_date,
        coalesce(sum(minutes) filter (mode = 'unknown'), 0) as unknown_mode_minutes,
        if(bool_or(mode = 'unknown'), sum(km) filter (mode = 'unknown'), 0) as unknown_mode_km,
        if(2 * unknown_mode_minutes > sum(minutes) filter (mode is not null), null, 0) as none,
        coalesce(sum(minutes) filter (mode = 'walk'), none) as walk_minutes,
        if(bool_or(mode = 'walk'), sum(km) filter (mode = 'walk'), none) as walk_km,
        coalesce(sum(minutes) filter (mode = 'cycle'), none) as cycle_minutes,
        if(bool_or(mode = 'cycle'), sum(km) filter (mode = 'cycle'), none) as cycle_km,
        coalesce(sum(minutes) filter (mode = 'road'), none) as road_minutes,
        if(bool_or(mode = 'road'), sum(km) filter (mode = 'road'), none) as road_km,
        coalesce(sum(minutes) filter (mode = 'rail'), none) as rail_minutes,
        if(bool_or(mode = 'rail'), sum(km) filter (mode = 'rail'), none) as rail_km,
        coalesce(sum(minutes) filter (mode = 'air'), none) as air_minutes,
        if(bool_or(mode = 'air'), sum(km) filter (mode = 'air'), none) as air_km
    from leg_spans
    group by user_id, local_date
),
homes as (select distinct user_id, true as has_home from diary where list_contains(labels, 'home')),
visits as (
    select user_id, span_date as local_date, sum(span_minutes) / sum(sum(span_minutes)) over (partition by user_id, span_date) as share
    from spans
    where place_id is not null
    group by user_id, span_date, place_id
),
variety as (
    select user_id, local_date, count(*) as places_visited, abs(sum(share * ln(share))) as location_entropy
    from visits
    group by all
),
-- In space, on a sphere of radius 1, so that 180° is no edge.
points as (
    select
        user_id, span_date as local_date,
        span_minutes / sum(span_minutes) over (partition by user_id, span_date) as share,
        cos(radians(latitude)) * cos(radians(longitude)) as x,
        cos(radians(latitude)) * sin(radians(longitude)) as y,
        sin(radians(latitude)) as z
    from spans
    where latitude is not null
),
gyration as (
    select user_id, local_date, 6371.0088 * sqrt(sum(share * squared)) as radius_of_gyration_km
    from (
        select *, (x - sum(share * x) over day) ^ 2 + (y - sum(share * y) over day) ^ 2 + (z - sum(share * z) over day) ^ 2 as squared
        from points
        window day as (partition by user_id, local_date)
    )
    group by all
),
-- Where the person was at half past each hour, and on what share of their other days they were there then.
hourly as (
    select user_id, span_date as local_date, hour, min(place_id) as place_id
    from (
        select *, unnest(range(
            ceil(epoch(timezone(timezone, span_start) - span_date::timestamp) / 3600 - 0.5)::int,
            ceil(epoch(timezone(timezone, span_end) - span_date::timestamp) / 3600 - 0.5)::int
        )) as hour
        from spans
        where place_id is not null
    )
    group by all
),
regular as (
    select user_id, local_date, avg(share) as regularity
    from (
        select *, (count(*) over (partition by user_id, hour, place_id) - 1) / nullif(count(*) over (partition by user_id, hour) - 1, 0) as share
        from hourly
    )
    group by all
)
select
    user_id,
    local_date,
    round(case when has_home then home_minutes end, 3) as home_minutes,
    places_visited,
    round(if(is_undated, null, distance_km + coalesce(silent_km, 0)), 4) as distance_km,
    round(radius_of_gyration_km, 4) as radius_of_gyration_km,
    round(location_entropy, 6) as location_entropy,
    round(regularity, 6) as regularity,
    calls + no_calls as calls,
    round(case when calls + no_calls = 0 then 0 else call_minutes end, 3) as call_minutes,
    messages + no_messages as messages,
    contacts + coalesce(no_calls, no_messages) as contacts,
    nearby_devices + no_devices as nearby_devices,
    round(coalesce(stationary_minutes, 0), 3) as stationary_minutes,
    round(coalesce(moving_minutes, 0), 3) as moving_minutes,
    round(least(coalesce(observed_minutes / day_minutes, 0), 1), 6) as observed_share,
    coalesce(hours_with_readings, 0) as hours_with_readings,
    round(columns('^(walk|cycle|road|rail|air|unknown_mode)_.*'), 4) as '\0'
from logged
full join states using (user_id, local_date)
left join silences using (user_id, local_date)
left join modes using (user_id, local_date)
left join variety using (user_id, local_date)
left join gyration using (user_id, local_date)
left join regular using (user_id, local_date)
left join owned using (user_id)
left join homes using (user_id)
order by user_id, local_date
