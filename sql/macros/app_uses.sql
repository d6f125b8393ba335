-- Each use of an app, but for readings behind an idle screen. Its end is null unless it was measured.
-- A use ends where the log says, or else at the next app, and at the latest with the screen's session.
-- `pieces` are the parts of it in which no later use lay over it, and `minutes` is their length.
create or replace macro app_uses() as table
with states as (from screen_states()),
logged as (
    select user_id, coalesce(device, '') as device, time, local_time, local_date, value, category, direction, end_time
    from (from lifelog_actions union all by name select null::varchar as device where false)
    where sensor = 'app'
),
apps as (
    select
        logged.*,
        overlays.value is not null as is_over,
        -- Of readings at one moment, an overlay lies on top, and then the shortest.
        row_number() over (order by user_id, device, time, is_over, end_time desc, logged.value, direction, category) as place
    from logged
    left join (from (select distinct value from logged) where is_overlay(value)) as overlays on logged.value = overlays.value
),
placed as (
    select
        apps.*,
        -- An app can be logged just before the unlock that shows it.
        coalesce(epoch(session.start_time) - epoch(time) <= 5, false) as is_in_session,
        session.start_time as session_start,
        session.end_time as session_end,
        -- A measured use can pass on a lit screen that was never unlocked, but cannot begin on a dark one.
        coalesce(if(apps.end_time is null, time < idle.end_time, not idle.is_lit and epoch(idle.end_time) - epoch(time) > 5), false) as is_idle,
        lead(time) over (partition by apps.user_id, apps.device order by place) as next_time
    from apps
    asof left join (from states where is_in_use and end_time is not null) as session
        on apps.user_id = session.user_id and apps.device = session.device and time < session.end_time
    asof left join (from states where not is_in_use) as idle
        on apps.user_id = idle.user_id and apps.device = idle.device and time >= idle.start_time
),
shown as (
    select
        user_id, device, place, time, local_time, local_date, value, category, direction, is_over,
        placed.end_time is not null as is_measured,
        if(is_in_session, greatest(time, session_start), time) as start_time,
        if(is_in_session, greatest(start_time, least(coalesce(placed.end_time, next_time), session_end)), placed.end_time) as until
    from placed
    where is_in_session or not is_idle
),
-- A use goes on under an overlay, after it, and through the records into which a logger cut it.
linked as (
    select
        *,
        epoch(start_time) - epoch(lag(until) over in_order) as gap_s,
        -- An overlay that was logged beside an app, and not in its place, says nothing of the app's end.
        coalesce(if(is_over or lag(is_over) over in_order, abs(gap_s), gap_s) <= 1, false) as touches,
        lag(is_over or is_measured) over in_order as may_go_on
    from shown
    window in_order as (partition by user_id, device order by place)
),
runs as (select *, max(place) filter (not touches) over (order by place) as run from linked),
resumed as (
    select
        *,
        is_over or (may_go_on and value = lag(if(is_over, null, value) ignore nulls) over (partition by run order by place)) as goes_on
    from runs
),
owned as (select *, max(place) filter (goes_on is not true) over (partition by run order by place) as first_place from resumed),
uses as (
    select *, if(is_over, until, max(until) over (partition by first_place)) as end_time
    from owned
    qualify is_over or place = first_place
),
turns as (select *, row_number() over (order by start_time, end_time desc, place) as turn from uses),
chosen as (from turns where not is_over),
fronts as (
    select turn, list({start_time: start_time, end_time: end_time} order by start_time) as pieces, sum(epoch_us(end_time) - epoch_us(start_time)) as front_us
    from in_front('chosen')
    group by turn
)
select
    user_id, time, local_time, local_date, value, category, direction, start_time, end_time,
    case when end_time is null then null when is_over then epoch_us(end_time) - epoch_us(start_time) else coalesce(front_us, 0) end / 6e7 as minutes,
    pieces
from turns left join fronts using (turn)
