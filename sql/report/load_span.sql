-- How many locations have a load, and on which dates. An empty table gives no row.
select count(distinct location_id) as locations, min(local_date) as first_date, max(local_date) as last_date
from location_load
having count(*) > 0
