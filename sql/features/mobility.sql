-- Stays and trips. An event counts by the share of it that lies in the span.
create table event_pieces as
select
    span_id, state, start_time, end_time, minutes, duration_minutes, observed_minutes,
    place_id, is_at_home, latitude, longitude, distance_m
from cut_to_spans('diary');

create table mobility as
with pieces as not materialized (from event_pieces),
states as (
    select
        span_id,
        coalesce(sum(minutes) filter (state = 'stationary'), 0) as stationary_minutes,
        coalesce(sum(minutes) filter (state = 'moving'), 0) as moving_minutes,
        sum(minutes * observed_minutes / duration_minutes) as observed_minutes,
        sum(minutes * is_at_home::int) as minutes_at_home,
        if(
            bool_or(state = 'moving'),
            sum(distance_m * minutes / duration_minutes),
            max(0) filter (latitude is not null)
        ) / 1000 as trips_km
    from pieces
    where state != 'unknown'
    group by span_id
),
-- A silence between two places hides at least the way between them. If it crosses the span's bound,
-- nothing says on which side, so only a short way is shared out.
silences as (
    select
        span_id,
        sum(distance_m * minutes / duration_minutes) / 1000 as silent_km,
        bool_or(distance_m > 1000 and (pieces.start_time < spans.start_time or pieces.end_time > spans.end_time)) as is_undated
    from pieces join spans using (span_id)
    where state = 'unknown' and distance_m > 0
    group by span_id
),
-- A stay is here too, with no mode, so that a span without trips has zeros.
travel as (
    select span_id, mode, minutes, distance_m / 1000 * minutes / duration_minutes as km from cut_to_spans('legs')
    union all
    select span_id, null, minutes, null from pieces where state = 'stationary'
),
-- That a mode has no legs says nothing in a span in which most travel is in an unknown mode.
modes as (
    select
        span_id,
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
    from travel
    group by span_id
),
visits as (
    select span_id, sum(minutes) / sum(sum(minutes)) over (partition by span_id) as share
    from pieces
    where place_id is not null
    group by span_id, place_id
),
variety as (
    select span_id, count(*) as places_visited, abs(sum(share * ln(share))) as location_entropy
    from visits
    group by span_id
),
-- In space, on a sphere of radius 1, so that 180° is no edge.
points as (
    select
        span_id,
        minutes / sum(minutes) over span as share,
        cos(radians(latitude)) * cos(radians(longitude)) as x,
        cos(radians(latitude)) * sin(radians(longitude)) as y,
        sin(radians(latitude)) as z,
        latitude as north,
        degrees_east(longitude, min(longitude) over span) as east
    from pieces
    where latitude is not null
    window span as (partition by span_id)
),
spread as (
    select
        span_id,
        6371.0088 * sqrt(sum(share * squared)) as radius_of_gyration_km,
        sum(share * squared_degrees) as location_variance
    from (
        select
            *,
            (x - sum(share * x) over span) ^ 2 + (y - sum(share * y) over span) ^ 2 + (z - sum(share * z) over span) ^ 2 as squared,
            (north - sum(share * north) over span) ^ 2 + (east - sum(share * east) over span) ^ 2 as squared_degrees
        from points
        window span as (partition by span_id)
    )
    group by span_id
)
select
    span_id,
    round(minutes_at_home, 3) as home_minutes,
    coalesce(places_visited, if(stationary_minutes = 0, 0, null)) as places_visited,
    round(if(is_undated, null, trips_km + coalesce(silent_km, 0)), 4) as distance_km,
    round(radius_of_gyration_km, 4) as radius_of_gyration_km,
    round(location_entropy, 6) as location_entropy,
    round(if(variety.places_visited = 1, 0, location_entropy / ln(variety.places_visited)), 6) as normalized_entropy,
    round(location_variance, 12) as location_variance,
    round(stationary_minutes, 3) as stationary_minutes,
    round(moving_minutes, 3) as moving_minutes,
    round(least(coalesce(observed_minutes / minutes_between(start_time, end_time), 0), 1), 6) as observed_share,
    round(columns('^(walk|cycle|road|rail|air|unknown_mode)_.*'), 4) as '\0'
from spans
left join states using (span_id)
left join silences using (span_id)
left join modes using (span_id)
left join variety using (span_id)
left join spread using (span_id)
