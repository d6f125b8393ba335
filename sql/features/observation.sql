-- How much of each span the phone was on, and for which sensors no reading means that nothing happened.
create table observation as
with phone as (
    -- A wearable's readings say nothing of the phone.
    select user_id, time, greatest(time, end_time) as end_time
    from lifelog_actions
    where is_context_sensor(sensor) or sensor in ('call', 'sms', 'app', 'screen', 'activity', 'battery', 'light', 'process')
),
-- No wait within an hour is a silence, so its readings can go on as one.
moments as (
    select user_id, min(time) as time, max(end_time) as end_time
    from phone
    group by user_id, epoch_us(phone.time) // 3600000000
),
reach as (
    select
        user_id,
        time as start_time,
        max(moments.end_time) over in_order as reached,
        lead(time) over in_order as next_time,
        if(minutes_between(reached, next_time) <= 60, next_time, reached) as end_time
    from moments
    window in_order as (partition by user_id order by time)
),
sensed as (select span_id, sum(minutes) as sensed_minutes from cut_to_spans('reach') group by all),
-- One sensor's logger can stop while the phone goes on. A silence longer than these may be that.
believed as (
    from (values ('call', 14), ('sms', 14), ('app', 2), ('screen', 2)) as limits (sensor, silent_days)
),
logged as (
    select user_id, sensor, unnest([min(time), max(time)]) as time
    from lifelog_actions semi join believed using (sensor)
    -- Long locks alone do not tell when the screen was used.
    where sensor != 'screen' or lower(value) in ('on', 'unlock')
    group by user_id, sensor, epoch_us(lifelog_actions.time) // 86400000000
),
marks as (
    from logged
    union all
    select user_id, sensor, unnest(ends)
    from (select distinct user_id, sensor from logged)
    join (select user_id, [min(time), max(end_time)] as ends from moments group by all) using (user_id)
),
running as (
    select user_id, sensor, time as start_time, lead(time) over (partition by user_id, sensor order by time) as end_time
    from marks join believed using (sensor)
    qualify minutes_between(start_time, end_time) <= 1440 * silent_days
),
loggers as (
    select span_id, list(sensor) as running_sensors
    from (select span_id, sensor, sum(minutes) as minutes from cut_to_spans('running') group by all)
    join spans using (span_id)
    where 2 * minutes >= minutes_between(start_time, end_time)
    group by span_id
),
-- More readings can only bring this moment forward, so they never turn a 0 into null.
started as (
    select user_id, sensor, epoch(min(time)) - 86400 * silent_days as since_s
    from logged join believed using (sensor)
    group by user_id, sensor, silent_days
),
installed as (
    select span_id, list(sensor) as installed_sensors
    from spans join started using (user_id)
    where epoch(end_time) > since_s
    group by span_id
),
-- A span that holds any reading of a stretch no longer than itself holds the first or the last.
clock as (
    select user_id, date_trunc('hour', local_time) as hour, unnest([min(time), max(time)]) as time
    from lifelog_actions, (select min(epoch_us(end_time) - epoch_us(start_time)) as shortest_us from spans)
    group by user_id, hour, epoch_us(lifelog_actions.time) // shortest_us
),
hours as (
    select span_id, count(distinct hour) as hours_with_readings
    from (select distinct cell, hour from in_cells('clock')) join span_cells using (cell)
    group by span_id
)
select
    span_id,
    user_id,
    start_time as span_start,
    minutes_between(start_time, end_time) as span_minutes,
    least(coalesce(sensed_minutes, 0) / span_minutes, 1) as sensed_share,
    coalesce(hours_with_readings, 0) as hours_with_readings,
    if(sensed_share >= 0.5, installed_sensors, null) as listening,
    running_sensors
from spans
left join sensed using (span_id)
left join loggers using (span_id)
left join installed using (span_id)
left join hours using (span_id);

-- What a count is when the span has no reading of the sensor: 0, or else unknown.
create macro none_of(sensor, listening) as if(list_contains(listening, sensor), 0, null);

-- Whether a count is a 0 in so long a silence that the sensor's logger may have stopped.
create macro in_doubt(times, sensor, running_sensors) as
if(times is null, null, times = 0 and list_contains(running_sensors, sensor) is not true)
