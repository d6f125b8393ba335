-- Each location's uses on each date, and the sum of the coordinates that were logged with it.
-- They are added in space, for the sake of 180°, and as integers, so that the sum repeats.
select
    local_date, location_id,
    sum(count::decimal(24, 6)) as uses,
    count(latitude + longitude) as positions,
    sum((1e9 * cos(radians(latitude)) * cos(radians(longitude)))::bigint)::bigint as x,
    sum((1e9 * cos(radians(latitude)) * sin(radians(longitude)))::bigint)::bigint as y,
    sum((1e9 * sin(radians(latitude)))::bigint)::bigint as z
from usage_log
where location_id != ''
group by all
