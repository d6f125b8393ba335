-- The hours that were counted in the latest dates, with the slots of load/slots.sql.
-- A date with nobody anywhere is a missing file, and has none.
with counted as (
    select distinct local_date, local_date + to_hours(local_hour) as time
    from zone_presence
    where local_date <= $until
        and local_date > (select max(local_date) from zone_presence where local_date <= $until) - $days::int
)
select
    (24 * ((isodow(local_date) > 5) != (local_date in (from swapped_days)))::int + hour)::int as slot,
    local_date, hour as local_hour
from (select distinct local_date from counted), range(24) as hours (hour)
where local_date + to_hours(hour) between (select min(time) from counted) and (select max(time) from counted)
order by local_date, local_hour
