-- The screen and apps. A session or use counts where it began, and its minutes where they passed.
create table phone_use as
with sessions as (select *, start_time as time from screen_states() where is_in_use),
unlocking as (select user_id, time from lifelog_actions where sensor = 'screen' and lower(value) = 'unlock'),
unlocked as (select span_id, count(*) as times from in_spans('unlocking') group by span_id),
begun as (
    select span_id, count(end_time) as ended, min(time) as first_start, max(time) as last_start
    from in_spans('sessions')
    group by span_id
),
-- Two devices in use at once give no more minutes than the clock.
turns as (select *, row_number() over (order by start_time, end_time) as turn from sessions),
looking as (from in_front('turns')),
lit as (
    select span_id, sum(minutes) as lit_minutes, max(piece_end) as last_end
    from cut_to_spans('looking')
    group by span_id
),
uses as (
    select user_id, time, end_time, pieces, coalesce(category, 'unknown') as category
    from app_uses()
    anti join (from (select distinct value from lifelog_actions where sensor = 'app') where is_system_app(value)) using (value)
),
fronts as (select user_id, category, unnest(pieces, recursive := true) from uses),
by_category as (
    select span_id, category, coalesce(times, 0) as times, coalesce(timed, 0) as timed, coalesce(minutes, if(timed > 0, 0, null)) as minutes
    from (select span_id, category, count(*) as times, count(end_time) as timed from in_spans('uses') group by all)
    full join (select span_id, category, sum(minutes) as minutes from cut_to_spans('fronts') group by all) using (span_id, category)
),
used as (
    select
        span_id,
        sum(times) as times,
        sum(timed) / nullif(sum(times), 0) as timed_share,
        -- The few uses that were timed would pass for all.
        2 * sum(timed) >= sum(times) as is_timed,
        sum(minutes) as minutes,
        list({category: category, uses: times, minutes: round(minutes, 3)} order by category) as categories
    from by_category
    group by span_id
),
timing as (
    select user_id from lifelog_actions
    where (sensor = 'app' and end_time is not null) or (sensor = 'screen' and lower(value) in ('off', 'lock'))
),
able as (
    select
        user_id,
        if(user_id in (select user_id from unlocking), 0, null) as no_unlocks,
        if(user_id in (from timing), 0, null) as no_app_minutes
    from (select distinct user_id from spans)
),
known as (
    select
        *,
        if(coalesce(first_start, last_end) is null, none_of('screen', listening), 0) as no_screen,
        -- A session whose end was not logged is no evidence of no use.
        if(first_start is null or ended > 0, no_screen, null) as no_screen_minutes
    from observation left join begun using (span_id) left join lit using (span_id) join able using (user_id)
)
select
    span_id,
    coalesce(unlocked.times, no_screen + no_unlocks) as unlocks,
    coalesce(nullif(ended, 0), no_screen_minutes) as screen_sessions,
    round(coalesce(lit_minutes, no_screen_minutes), 3) as screen_minutes,
    if(coalesce(first_start, last_end) is null, in_doubt(no_screen, 'screen', running_sensors), false) as screen_in_doubt,
    round(minutes_between(span_start, first_start), 3) as first_use_minutes,
    round(minutes_between(span_start, greatest(last_start, last_end)), 3) as last_use_minutes,
    coalesce(used.times, none_of('app', listening))::bigint as app_uses,
    round(case when is_timed then used.minutes when is_timed is null then app_uses + no_app_minutes end, 3) as app_minutes,
    in_doubt(app_uses, 'app', running_sensors) as apps_in_doubt,
    round(timed_share, 6) as timed_app_share,
    list_transform(categories, lambda kind: {
        category: kind.category, uses: kind.uses, minutes: if(is_timed, kind.minutes, null)
    }) as app_categories
from known left join unlocked using (span_id) left join used using (span_id)
