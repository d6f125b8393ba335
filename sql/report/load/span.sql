-- The locations and dates that have a load, its first measure, and its bins. An empty table gives no row.
select
    count(distinct location_id) as locations,
    min(local_date) as first_date,
    max(local_date) as last_date,
    case when count(uses) > 0 then 'uses' when count(bytes) > 0 then 'bytes' else 'users' end as measure
from location_load
having count(*) > 0
