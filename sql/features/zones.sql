-- The stretches in which each user's clock kept one zone. The first has no start, and the last no end.
with moments as (select user_id, time, min(timezone) as timezone from lifelog_actions group by all),
changes as (
    from moments
    qualify timezone is distinct from lag(timezone) over (partition by user_id order by time)
),
periods as (
    select
        user_id, timezone, time,
        if(lag(time) over in_order is null, null, time) as since,
        timezone(timezone, lead(time) over in_order) as last_clock
    from changes
    window in_order as (partition by user_id order by time)
)
-- After a flight to the west, the clock shows some times again. They belong to the first showing.
select
    user_id, timezone, since,
    max(coalesce(last_clock, timestamp '9999-12-31')) over (partition by user_id order by time) as until_clock
from periods
order by user_id, time
