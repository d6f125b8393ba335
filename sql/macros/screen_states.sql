-- The stretches in which a screen was in use or idle. A session's end is null if it was not logged.
-- A session runs from `unlock` to `off` or `lock`, and on a device that logs no unlocks, from `on`.
create or replace macro screen_states() as table
with screen as (
    select user_id, coalesce(device, '') as device, time, end_time, lower(value) as change
    -- A stored table may not name devices.
    from (from lifelog_actions union all by name select null::varchar as device where false)
    where sensor = 'screen'
),
changes as (
    select
        *,
        list_position(['on', 'unlock', 'off', 'lock'], change) as turn,
        if(bool_or(change = 'unlock') over (partition by user_id, device), 'unlock', 'on') as opening
    from screen
    where turn is not null
    window in_order as (partition by user_id, device order by time, turn)
    -- A fingerprint can unlock a phone just before its screen is on.
    qualify (
        change = 'on' and lag(change) over in_order = 'unlock'
        and epoch(time) - epoch(lag(time) over in_order) <= 5
    ) is not true
),
stretches as (
    select
        *,
        lead(time) over in_order as next_time,
        lead(change) over in_order as next_change,
        (epoch(next_time) - epoch(time)) / 3600 as hours
    from changes
    window in_order as (partition by user_id, device order by time, turn)
)
select
    user_id, device, time as start_time,
    if(next_change in ('off', 'lock') and hours <= 6, next_time, null) as end_time,
    true as is_in_use,
    true as is_lit
from stretches
where change = opening
union all
select user_id, device, time, next_time, false, change = 'on' from stretches where change != opening and hours > 0 and hours <= 48
union all
select user_id, device, time, end_time, false, false from screen where change = 'locked' and end_time > time
