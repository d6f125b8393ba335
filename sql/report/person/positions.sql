-- Where one person has been, to about 100 m.
select distinct round(latitude, 3) as latitude, round(longitude, 3) as longitude
from (
    select latitude, longitude from places where user_id = $user_id
    union all
    select unnest(route, recursive := true) from legs where user_id = $user_id
)
where latitude is not null
