-- Numeric sensors. A reading with a length counts where its middle lies, but one of over an hour
-- only in a span that holds all of it, or if it is about a day long at most, in whole days.
create table numbers as
with measured as (
    select
        user_id, sensor, number, local_date,
        make_timestamptz((epoch_us(readings.time) + epoch_us(coalesce(end_time, readings.time))) // 2) as time,
        coalesce(minutes_between(readings.time, end_time), 0) as length_minutes,
        if(length_minutes > 60, readings.time, null) as long_start,
        if(length_minutes > 60, end_time, null) as long_end
    from lifelog_actions as readings
    where number is not null
),
-- A day's total beside its parts would count them twice.
once as (
    from measured where length_minutes < 23 * 60
    union all
    from (from measured where length_minutes >= 23 * 60)
    anti join (from measured where length_minutes < 23 * 60) using (user_id, sensor, local_date)
),
by_cell as (
    select cell, sensor, long_start, long_end, count(*) as times, fsum(number) as total, min(number) as low, max(number) as high
    from in_cells('once')
    group by all
),
by_sensor as (
    select span_id, sensor, {
        sensor: sensor,
        count: sum(times)::bigint,
        sum: round(fsum(total), 6),
        mean: round(fsum(total) / sum(times), 6),
        min: min(low),
        max: max(high),
        range: round(max(high) - min(low), 6)
    } as summary
    from by_cell join span_cells using (cell) join spans using (span_id)
    where long_start is null
        or (long_start >= start_time and long_end <= end_time)
        or (is_whole_days and minutes_between(long_start, long_end) <= 26 * 60)
    group by span_id, sensor
)
select span_id, list(summary order by sensor) as numeric_sensors from by_sensor group by span_id
