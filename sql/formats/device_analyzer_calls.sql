-- Device Analyzer's states of the phone as calls, each on its first line. A call is `calling` or
-- `ringing`, then `offhook` unless it is missed, then `idle`.
with states as (
    select
        *,
        epoch(try_cast(time as timestamptz)) as time_s,
        -- A ringing phone may be reported more than once.
        coalesce(
            (key, logged) = lag((key, logged)) over by_line and time_s - lag(time_s) over by_line < 60,
            false
        ) as is_echo,
        key in ('calling', 'ringing') and not is_echo as is_start,
        is_start or key = 'startup' or lag(key) over by_line = 'idle' as is_new
    from parts
    where sensor = 'call'
    window by_line as (order by line)
),
numbered as (
    select *, count(*) filter (is_new) over (order by line) as call from states
),
calls as (
    select
        *,
        bool_or(key = 'offhook') over by_call as is_answered,
        bool_or(key = 'idle') over by_call as is_ended,
        min(time_s) filter (key = 'idle') over by_call
            - min(time_s) filter (key = 'offhook') over by_call as talk_s
    from numbered
    window by_call as (partition by call)
)
select
    line,
    not is_start as skipped,
    sensor,
    time,
    -- What follows is the kind of number.
    regexp_extract(logged, '^[^,]*') as value,
    case
        when key = 'calling' then 'outgoing'
        when is_ended and not is_answered then 'missed'
        else 'incoming'
    end as direction,
    (case when talk_s >= 0 then round(talk_s, 3) when is_ended and not is_answered then 0 end)::varchar
        as duration_s
from calls
order by line
