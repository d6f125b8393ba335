-- The stretches in which each user's clock kept one zone. The first has no start, and the last no end.
with readings as not materialized (select user_id, time, timezone, epoch_us(time) // 86400000000 as day from lifelog_actions),
days as (
    select user_id, day, min(time) as time, min(timezone) as timezone, min(timezone) != max(timezone) as is_mixed
    from readings
    group by user_id, day
),
-- Only a day with several zones needs a look at each of its readings.
moments as (
    select user_id, time, timezone from days where not is_mixed
    union all
    select user_id, time, min(timezone)
    from readings semi join (from days where is_mixed) using (user_id, day)
    group by all
),
changes as (
    from moments
    qualify timezone is distinct from lag(timezone) over (partition by user_id order by time)
),
periods as (
    select
        user_id, timezone, time,
        if(lag(time) over in_order is null, null, time) as since,
        -- The date of an arrival runs on to its midnight, though the clock left behind has passed that.
        least(
            timezone(timezone, lead(time) over in_order),
            timezone(lead(timezone) over in_order, lead(time) over in_order)::date + interval 1 day
        ) as last_clock
    from changes
    window in_order as (partition by user_id order by time)
)
-- After a flight to the west, the clock shows some times of that date again. They belong to the first showing.
select
    user_id, timezone, since,
    max(coalesce(last_clock, timestamp '9999-12-31')) over (partition by user_id order by time) as until_clock
from periods
order by user_id, time
