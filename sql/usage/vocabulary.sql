-- The sets L and A: every location and app in the records, most used first.
select
    case when grouping(location_id) = 0 then 'location' else 'app' end as side,
    coalesce(location_id, app_id) as id,
    sum(count)::bigint as uses
from usage_records
group by grouping sets (location_id, app_id)
order by side, uses desc, id
