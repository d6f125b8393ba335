-- One person's fixes. A day with too many keeps one for each hour and spot of about 30 m, and of those every nth.
-- Before $since, there are only the first and last of each quarter hour.
with fixes as (
    select
        local_date, time, epoch(local_time)::bigint // 60 as minute, latitude, longitude,
        count(*) over (partition by local_date) > $max_per_day or (local_date < $since and count(*) over (partition by local_date) > 96) as is_thinned
    from (
        select user_id, sensor, local_date, time, local_time, latitude, longitude, is_carried from lifelog_actions where local_date >= $since
        union all
        select user_id, sensor, local_date, time, local_time, latitude, longitude, is_carried from condensed_actions where local_date < $since
    )
    where user_id = $user_id and sensor = 'location' and latitude is not null and is_carried
),
spots as (
    select local_date, min(time) as first_time, unnest(arg_min({'minute': minute, 'latitude': latitude, 'longitude': longitude}, (time, latitude, longitude)))
    from fixes
    group by local_date, if(is_thinned, minute // 60, epoch_us(time)), floor(latitude * 3700), floor(longitude * 3700)
)
select minute, latitude, longitude
from spots
qualify (row_number() over (partition by local_date order by first_time, latitude, longitude) - 1)
    % ceil(count(*) over (partition by local_date) / $max_per_day)::int = 0
order by minute, latitude, longitude
