-- Events cut at local midnight, and to these hours of each day. From 22 to 6 is the night.
-- Minutes are real ones, so a day on which the clocks change has 1,380 or 1,500.
create or replace macro diary_spans(from_hour := 0, to_hour := 24) as table
with days as (
    select *, unnest(generate_series(
        local_date::timestamp, timezone(timezone, end_time), interval 1 day
    )) as midnight
    from diary
),
windows as (
    select *, unnest(case
        when from_hour < to_hour then [[from_hour, to_hour]]
        else [[0, to_hour], [from_hour, 24]]
    end) as clock_hours
    from days
),
spans as (
    select
        * exclude (clock_hours, midnight),
        midnight::date as span_date,
        greatest(start_time, timezone(timezone, midnight + to_seconds(3600 * clock_hours[1]))) as span_start,
        least(end_time, timezone(timezone, midnight + to_seconds(3600 * clock_hours[2]))) as span_end
    from windows
)
select *, (epoch_us(span_end) - epoch_us(span_start)) / 6e7 as span_minutes
from spans
where span_end > span_start
