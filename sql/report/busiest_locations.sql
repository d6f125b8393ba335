-- The ten locations with the most load: by bytes where the log has them, else by uses or users.
with hours as (
    select
        location_id, hour(local_time) as local_hour,
        sum(uses) as hour_uses, sum(bytes) as hour_bytes, max(users) as hour_users
    from location_load
    group by all
)
select
    left(location_id, 60) as location,
    sum(hour_uses)::bigint as uses,
    round(sum(hour_bytes) / 1e6)::bigint as megabytes,
    max(hour_users) as peak_users,
    printf('%02d:00', first(local_hour order by hour_bytes desc, hour_uses desc, hour_users desc, local_hour)) as busiest_hour
from hours
group by location_id
order by sum(hour_bytes) desc, uses desc, peak_users desc, location_id
limit 10
