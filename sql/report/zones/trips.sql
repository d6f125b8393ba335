-- The most trips of each slot between two of some zones, on a mean day.
select slot, origin_zone_id, destination_zone_id, (sum(trips::decimal(18, 4)) / any_value(hours))::double as mean_trips
from zone_trips
join (select *, count(*) over (partition by slot) as hours from zone_hours) using (local_date, local_hour)
where local_date >= $since and origin_zone_id != destination_zone_id
    and origin_zone_id in (select unnest($zones)) and destination_zone_id in (select unnest($zones))
group by slot, origin_zone_id, destination_zone_id
qualify row_number() over (partition by slot order by mean_trips desc, origin_zone_id, destination_zone_id) <= $max_rows
order by slot, mean_trips desc, origin_zone_id, destination_zone_id
