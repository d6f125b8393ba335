-- Each location's hours of the day, ranked by their uses. Of equal hours the earlier comes first.
select
    *,
    row_number() over (partition by location_id order by uses desc, local_hour) as rank,
    uses / sum(uses) over (partition by location_id) as share
from (
    select
        location_id, hour(local_time) as local_hour,
        sum(uses)::bigint as uses, sum(bytes)::bigint as bytes, max(users) as peak_users
    from location_load
    group by all
)
order by location_id, rank
