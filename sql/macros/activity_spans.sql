-- Each reading of `activity`. One with no end lasts until the next, but at most 15 minutes.
create or replace macro activity_spans() as table
select
    user_id, time, local_time, local_date, value, category, direction,
    coalesce(end_time, least(
        lead(time) over (partition by user_id order by time, value, direction),
        make_timestamptz(epoch_us(time) + 15 * 60000000)
    )) as end_time
-- A device that was left behind is still, whatever its owner does. A stored table may not say.
from (from lifelog_actions union all by name select true as is_carried where false)
where sensor = 'activity' and is_carried is not false
