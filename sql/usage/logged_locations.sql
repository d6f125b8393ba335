-- Each location in the log, with its uses and the mean of the coordinates logged with it.
-- The mean is taken in space, for the sake of 180°, and over integers, so that it repeats.
select
    location_id,
    sum(count)::bigint as uses,
    avg((1e9 * cos(radians(latitude)) * cos(radians(longitude)))::bigint) as x_m,
    avg((1e9 * cos(radians(latitude)) * sin(radians(longitude)))::bigint) as y_m,
    avg((1e9 * sin(radians(latitude)))::bigint) as z_m
from usage_log
group by location_id
