-- Each location's hours of the day, ranked by their uses and bytes. Of equal hours the earlier comes first.
select
    *,
    row_number() over (partition by location_id order by coalesce(uses, bytes, peak_users) desc, local_hour) as rank,
    case when bytes is not null then
        row_number() over (partition by location_id order by bytes desc nulls last, local_hour)
    end as bytes_rank,
    uses / nullif(sum(uses) over (partition by location_id), 0) as share
from (
    select
        location_id, hour(local_time) as local_hour,
        sum(uses)::bigint as uses, sum(bytes)::bigint as bytes, max(users) as peak_users
    from location_load
    group by all
)
order by location_id, rank
