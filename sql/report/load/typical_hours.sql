-- Each location's mean load in each hour of a weekday (slots 0 to 23) and of a weekend (24 to 47).
-- A date with no row anywhere is a missing file, and is left out of the mean.
with load as not materialized (
    select
        location_id, local_time, local_date,
        case $measure when 'uses' then uses when 'bytes' then bytes else users end as amount
    from location_load
),
ends as (select date_trunc('hour', min(local_time)) as first_hour, max(local_time) as last_time from load),
slots as (
    select 24 * (isodow(local_date) > 5)::int + local_hour as slot, count(*) as days
    from (select distinct local_date from load), range(24) as hours (local_hour), ends
    where local_date + to_hours(local_hour) between first_hour and last_time
    group by all
)
select location_id, slot::int as slot, total / days as amount, total
from (
    select location_id, 24 * (isodow(local_date) > 5)::int + hour(local_time) as slot, sum(amount)::double as total
    from load
    group by all
)
join slots using (slot)
where total is not null
