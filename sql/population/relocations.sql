-- Changes of home since the user's last one, if that was within $max_months.
with changes as (
    select *, lag(struct_pack(month, location_id, neighbour_id, work_location_id, x_m, y_m, z_m, zone_id, weight)) over (partition by user_id order by month) as old
    from user_homes
)
select
    month,
    old.zone_id as origin_zone_id,
    zone_id as destination_zone_id,
    sum(old.weight)::bigint as people,
    count(*) as users
from changes
where date_diff('month', old.month, month) <= $max_months and old.location_id != location_id
    -- Another tower of the same home is no move, and nor is a month with more hours at work.
    and old.neighbour_id is distinct from location_id and neighbour_id is distinct from old.location_id
    and coalesce(sqrt((x_m - old.x_m) ** 2 + (y_m - old.y_m) ** 2 + (z_m - old.z_m) ** 2) > $min_distance_m, true)
    and old.work_location_id is distinct from location_id and work_location_id is distinct from old.location_id
    and old.zone_id is not null and zone_id is not null
group by all
