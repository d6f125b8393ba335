-- Each zone's mean people in each slot, which leaves out the slots that had nobody.
select zone_id, slot, (sum(people::decimal(18, 4)) / any_value(hours))::double as people
from zone_presence
join (select *, count(*) over (partition by slot) as hours from zone_hours) using (local_date, local_hour)
where local_date >= $since
group by all
order by zone_id, slot
