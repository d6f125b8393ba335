-- Those who had a stay in each zone on each date, by their home zone, which may be that zone.
with visits as (
    select
        user_id, zone_id, local_date, home_zone_id, has_home, weight,
        bool_or(local_start <= local_date + interval 4 hours and local_date + interval 4 hours < local_end) as is_overnight
    from usage_stays
    where zone_id is not null and not is_passing
    group by all
)
select
    zone_id, local_date, home_zone_id,
    sum(weight)::bigint as people,
    sum(weight * is_overnight::int)::bigint as overnight,
    count(*) as users,
    count(*) filter (is_overnight) as overnight_users,
    count(*) filter (has_home) as with_home
from visits
group by all
