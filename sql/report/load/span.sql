-- The locations and dates that have a load, and its first measure. A table with no load gives no row.
select
    count(distinct location_id) as locations,
    min(local_date) as first_date,
    max(local_date) as last_date,
    case when count(uses) > 0 then 'uses' when count(bytes) > 0 then 'bytes' else 'users' end as measure
from location_load
having count(coalesce(uses, bytes, users)) > 0
