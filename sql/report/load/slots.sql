-- How many of the log's bins start in each hour of a weekday (slots 0 to 23) and of a weekend (24 to 47).
-- A date with no row anywhere is a missing file, and has none. Nor has one after the log's last date.
with believed as not materialized (from location_load where local_date <= $until)
select (24 * ((isodow(local_date) > 5) != (local_date in (from swapped_days)))::int + minute // 60)::int as slot, count(*) as bins
from
    (select distinct local_date from believed),
    range(0, 1440, $bin_minutes::int) as minutes (minute),
    (select min(local_time) as first_time, max(local_time) as last_time from believed)
where local_date + to_minutes(minute) between first_time and last_time
group by all
order by slot
