-- Turns a local date and a second of the day into an instant. A skipped hour moves on by one.
with timed as (select *, (local_date + to_seconds(second))::timestamptz as time from drawn)
select user_id, time, time::timestamp as local_time, local_date, location_id, app_id
from timed
order by user_id, time, location_id, app_id
