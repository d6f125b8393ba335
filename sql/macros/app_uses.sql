-- Each reading of an app, but for those behind an idle screen. Its end is null unless it was measured.
-- A use ends where the log says, or else at the next app, and at the latest with the screen's session.
create or replace macro app_uses() as table
with states as (from screen_states()),
apps as (
    select
        user_id, coalesce(device, '') as device, time, local_time, local_date, value, category, direction, end_time,
        lead(time) over (partition by user_id, device order by time, value, direction) as next_time
    from (from lifelog_actions union all by name select null::varchar as device where false)
    where sensor = 'app'
),
placed as (
    select
        apps.*,
        -- An app can be logged just before the unlock that shows it.
        coalesce(epoch(session.start_time) - epoch(time) <= 5, false) as is_in_session,
        session.start_time as session_start,
        session.end_time as session_end,
        coalesce(time < idle.end_time, false) as is_idle
    from apps
    asof left join (from states where is_in_use and end_time is not null) as session
        on apps.user_id = session.user_id and apps.device = session.device and time < session.end_time
    asof left join (from states where not is_in_use) as idle
        on apps.user_id = idle.user_id and apps.device = idle.device and time >= idle.start_time
)
select
    user_id, time, local_time, local_date, value, category, direction,
    if(is_in_session, greatest(time, session_start), time) as start_time,
    if(
        is_in_session,
        greatest(start_time, least(coalesce(placed.end_time, next_time), session_end)),
        placed.end_time
    ) as end_time
from placed
where is_in_session or not is_idle or placed.end_time is not null
