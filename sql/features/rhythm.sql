-- How the person's whereabouts repeat, from where they were at half past each hour of their clock.
create table rhythm as
with hourly as (
    select
        user_id,
        hour,
        timezone(arg_min(timezone, start_time), span_date + to_minutes(60 * hour + 30)) as time,
        min(place_id) as place_id,
        arg_min(latitude, start_time) as latitude,
        arg_min(longitude, start_time) as longitude
    from (
        select *, unnest(range(
            ceil(epoch(timezone(timezone, span_start) - span_date::timestamp) / 3600 - 0.5)::int,
            ceil(epoch(timezone(timezone, span_end) - span_date::timestamp) / 3600 - 0.5)::int
        )) as hour
        from diary_spans()
        where place_id is not null
    )
    group by user_id, span_date, hour
),
by_place as (select user_id, hour, place_id, count(*) as times from hourly group by all),
shares as (select *, (times - 1) / nullif(sum(times) over (partition by user_id, hour) - 1, 0) as share from by_place),
compared as (from hourly join shares using (user_id, hour, place_id)),
samples as (from in_spans('compared')),
regular as (select span_id, avg(share) as regularity from samples group by span_id),
-- Saeb et al. (2016): the Lomb-Scargle power of both coordinates at periods of 24 ± 0.5 hours.
located as (
    select span_id, time, latitude as north, degrees_east(longitude, min(longitude) over span) as east
    from samples semi join (select span_id from samples group by span_id having count(latitude) >= 72) using (span_id)
    where latitude is not null
    window span as (partition by span_id)
),
waves as (
    select *, cos(2 * pi() * epoch(time) / 3600 / period_hours) as c, sin(2 * pi() * epoch(time) / 3600 / period_hours) as s
    from (
        select span_id, time, north - avg(north) over span as y, east - avg(east) over span as x
        from located
        window span as (partition by span_id)
    ), unnest([23.5, 23.75, 24, 24.25, 24.5]::double[]) as periods (period_hours)
),
-- As the variance that the best sinusoid explains, so that it does not grow with the samples.
powers as (
    select
        span_id,
        (
            sum(s * s) * (sum(x * c) ^ 2 + sum(y * c) ^ 2) + sum(c * c) * (sum(x * s) ^ 2 + sum(y * s) ^ 2)
            - 2 * sum(c * s) * (sum(x * c) * sum(x * s) + sum(y * c) * sum(y * s))
        ) / nullif(sum(c * c) * sum(s * s) - sum(c * s) ^ 2, 0) / count(*) as power
    from waves
    group by span_id, period_hours
),
-- Less than this is rounding: the person never moved.
circadian as (select span_id, ln(if(avg(power) > 1e-18, avg(power), null)) as circadian_movement from powers group by span_id)
select span_id, round(regularity, 6) as regularity, round(circadian_movement, 4) as circadian_movement
from regular left join circadian using (span_id)
