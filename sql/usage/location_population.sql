-- How many users live and work at each location.
select location_id, count(*) filter (is_home) as residents, count(*) filter (not is_home) as workers
from (
    select home_location_id as location_id, true as is_home from home_and_work
    union all
    select work_location_id, false from home_and_work
)
where location_id is not null
group by all
order by location_id
