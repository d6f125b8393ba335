-- Each location's whole load in each slot of slots.sql.
select
    location_id, (24 * ((isodow(local_date) > 5) != (local_date in (from swapped_days)))::int + hour(local_time))::int as slot,
    sum(case $measure when 'uses' then uses when 'bytes' then bytes else users end)::double as total
from location_load
where local_date <= $until
group by all
having total is not null
