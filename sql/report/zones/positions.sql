-- The middle of the locations at which people have stayed in some zones, since a date.
select zone_id, quantile_disc(latitude, 0.5) as latitude, quantile_disc(longitude, 0.5) as longitude
from (
    select distinct zone_id, latitude, longitude
    from usage_stays
    where local_date >= $since and zone_id in (select unnest($zones))
)
group by zone_id
