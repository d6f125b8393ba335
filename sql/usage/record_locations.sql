-- The stay that each record belongs to, and each later bin of a session.
with uses as (
    select user_id, bin_start, local_time, location_id, sum(count) as uses
    from records
    where location_id != ''
    group by all
),
used as (
    select user_id, bin_start, local_time, arg_min(location_id, (-uses, location_id)) as location_id
    from uses
    group by all
),
-- A long bin may hold several stays. That of its most used location is preferred.
placed as (
    select
        used.user_id, bin_start, local_time, stay.location_id,
        stay.location_id != used.location_id as is_flip,
        origin_id, local_start
    from used
    join usage_stays as stay
        on stay.user_id = used.user_id and stay.local_date = local_time::date
        and local_start < local_time + to_minutes($bin_minutes) and local_time < local_end
    qualify row_number() over (partition by used.user_id, bin_start order by is_flip, sightings desc, local_start) = 1
)
select * exclude (origin_id, local_start),
    case when row_number() over (partition by user_id, local_start order by bin_start) = 1 then origin_id end as origin_id
from placed
order by user_id, bin_start
