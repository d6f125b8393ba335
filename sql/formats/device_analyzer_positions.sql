-- Device Analyzer's cells and fixes. A cell is two lines, its id and then its area, and a fix is
-- its latitude and longitude on one line or two. Each is read at one line.
with cells as (
    select
        *,
        last_value(case when key = 'cid' then logged end ignore nulls) over (order by line) as cell_id,
        -- Android reports -1 when it has no cell. Its other codes are skipped as in any log.
        case
            when key = 'lac' and '-1' not in (cell_id, logged) then logged || '-' || cell_id
            when key = 'basestationid' and logged <> '-1' then logged
        end as value
    from parts
    where sensor = 'cell'
),
halves as (
    select
        *,
        epoch(try_cast(time as timestamptz)) as time_s,
        -- Where a line is lost, its partner must not be paired with half of another fix.
        case
            when lag(key) over by_line = 'latitude' and time_s - lag(time_s) over by_line < 2
                then lag(logged) over by_line
            when lead(key) over by_line = 'latitude' and lead(time_s) over by_line - time_s < 2
                then lead(logged) over by_line
        end as latitude
    from parts
    where key in ('latitude', 'longitude')
    window by_line as (order by line)
)
select line, value is null as skipped, sensor, time, value from cells
union all by name
select line, key = 'latitude' as skipped, sensor, time, latitude, logged as longitude
from halves
union all by name
select
    line,
    false as skipped,
    sensor,
    time,
    unnest(regexp_extract(logged, '^([^,;| ]+)[,;| ]+([^,;| ]+)', ['latitude', 'longitude']))
from parts
where key = 'latlon'
order by line
