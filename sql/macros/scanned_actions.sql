-- Every reading with its length and the event in which it began, by a full scan.
-- Apps are those of app_uses(), and activities those of activity_spans().
create or replace macro scanned_actions() as table
with timed as (
    select
        user_id, time, local_time, local_date, sensor, value, category, direction,
        (epoch_us(end_time) - epoch_us(time)) / 6e7 as duration_minutes
    from lifelog_actions
    where sensor not in ('app', 'activity')
    union all
    select
        user_id, time, local_time, local_date, 'activity', value, category, direction,
        (epoch_us(end_time) - epoch_us(time)) / 6e7
    from activity_spans()
    union all
    select user_id, time, local_time, local_date, 'app', value, category, direction, minutes from app_uses()
)
select timed.*, diary.event_id, diary.cluster_id
from timed
asof join diary on timed.user_id = diary.user_id and timed.time >= diary.start_time
