-- Every reading with its length and the event in which it began, by a full scan.
-- Apps are those of app_uses(). An activity with no end lasts until the next one, but at most 15 minutes.
create or replace macro scanned_actions() as table
with timed as (
    select
        user_id, time, local_time, local_date, sensor, value, category, direction,
        coalesce(
            epoch_us(end_time) - epoch_us(time),
            case when sensor = 'activity' then least(
                lead(epoch_us(time)) over (partition by user_id, sensor order by time, value, direction)
                    - epoch_us(time),
                15 * 6e7
            ) end
        ) / 6e7 as duration_minutes
    -- A device that was left behind is still, whatever its owner does. A stored table may not say.
    from (from lifelog_actions union all by name select true as is_carried where false)
    where sensor != 'app' and (sensor != 'activity' or is_carried is not false)
    union all
    select
        user_id, time, local_time, local_date, 'app', value, category, direction,
        (epoch_us(end_time) - epoch_us(start_time)) / 6e7
    from app_uses()
)
select timed.*, diary.event_id, diary.cluster_id
from timed
asof join diary on timed.user_id = diary.user_id and timed.time >= diary.start_time
