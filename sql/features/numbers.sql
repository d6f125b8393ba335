-- The sensors that have no measures of their own. A reading is never split. One of over an hour
-- must lie wholly inside a span of less than a day, and a day's total inside any but whole days.
create macro is_held(began, ended, span_start, span_end, is_whole_days) as if(
    is_whole_days or (minutes_between(span_start, span_end) >= 23 * 60 and minutes_between(began, ended) < 23 * 60),
    counted_at(began, ended) >= span_start and counted_at(began, ended) < span_end,
    began >= span_start and ended <= span_end
);

create table numbers as
with readings as (
    select
        user_id, sensor, number, lifelog_actions.time as began, coalesce(end_time, began) as ended,
        counted_at(began, ended) as time,
        minutes_between(began, end_time) as minutes,
        number is not null as is_number
    from lifelog_actions
    where sensor not in (from naming_sensors)
),
-- A number that a sensor failed to give is no reading of another kind.
measured as (
    from readings where is_number
    union all
    from readings anti join (select distinct user_id, sensor from readings where is_number) using (user_id, sensor)
),
-- Nobody sleeps twice at once: nights that overlap are one, which was revised or had two trackers.
marked as not materialized (select *, coalesce(contains(sensor, 'sleep') and minutes > 60 and minutes < 23 * 60, false) as is_night from measured),
nights as (
    select *, max(began) filter (is_new) over (partition by user_id, sensor order by began) as night
    from (
        select *, coalesce(minutes_between(began, max(ended) over earlier) <= 5, true) as is_new
        from marked
        where is_night
        window earlier as (partition by user_id, sensor order by began, ended rows between unbounded preceding and 1 preceding)
    )
),
longest as (
    select * exclude (is_new, night) from nights
    qualify row_number() over (partition by user_id, sensor, night order by minutes desc, number desc, began) = 1
),
-- Someone who wakes for up to two hours and sleeps on has one night, which ends with its last part.
wakings as (
    select *, if(minutes_between(ended, lead(began) over (partition by user_id, sensor order by began)) <= 120, null, ended) as woke
    from longest
),
once as (
    from marked where not is_night
    union all
    select * exclude (woke) replace (min(woke) over later as ended, counted_at(began, min(woke) over later) as time)
    from wakings
    window later as (partition by user_id, sensor order by began rows between current row and unbounded following)
),
-- A total beside its parts would count them twice. That of a day stands in for them if they fall short of it.
totals as (select user_id, sensor, began, ended, sum(number) as number from once where is_days_total(began, ended) group by all),
parts as (
    select once.*, if(once.time < totals.ended, totals.began, null) as total_start
    from (from once where coalesce(minutes, 0) < 23 * 60) as once
    asof left join totals on once.user_id = totals.user_id and once.sensor = totals.sensor and once.time >= totals.began
),
standing as (
    select user_id, sensor, began as total_start, ended as total_end
    from totals
    left join (select user_id, sensor, total_start as began, fsum(number) as of_parts from parts group by all) using (user_id, sensor, began)
    where coalesce(of_parts < number, true)
    qualify row_number() over (partition by user_id, sensor, began order by ended) = 1
),
counted as (
    from parts left join standing using (user_id, sensor, total_start)
    union all by name
    from (from once where is_days_total(began, ended)) as days
    semi join standing on days.user_id = standing.user_id and days.sensor = standing.sensor and began = total_start
    union all by name
    select longer.*
    from (from once where minutes > 26 * 60) as longer
    asof left join (from once where coalesce(minutes, 0) <= 26 * 60) as finer
        on longer.user_id = finer.user_id and longer.sensor = finer.sensor and longer.began <= finer.time
    where coalesce(finer.time >= longer.ended, true)
),
by_cell as (
    select
        cell, sensor, is_number, total_start, total_end,
        if(minutes > 60, began, null) as long_start,
        if(minutes > 60, ended, null) as long_end,
        count(*) as times, fsum(minutes) as length, fsum(number) as total, min(number) as low, max(number) as high
    from in_cells('counted')
    group by all
),
by_sensor as (
    select span_id, sensor, is_number, round(fsum(length), 3) as minutes, {
        sensor: sensor,
        count: sum(times)::bigint,
        sum: round(fsum(total), 6),
        mean: round(fsum(total) / sum(times), 6),
        min: min(low),
        max: max(high),
        range: round(max(high) - min(low), 6)
    } as summary
    from by_cell join span_cells using (cell) join spans using (span_id)
    where (long_start is null or is_held(long_start, long_end, start_time, end_time, is_whole_days))
        and (total_end is null or not is_held(total_start, total_end, start_time, end_time, is_whole_days))
    group by span_id, sensor, is_number
)
select
    span_id,
    list(summary order by sensor) filter (is_number) as numeric_sensors,
    list({sensor: sensor, count: summary.count, minutes: minutes} order by sensor) filter (not is_number) as other_sensors
from by_sensor
group by span_id
