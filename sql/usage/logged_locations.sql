-- Each location in the log, with its uses and the mean of the coordinates logged with it.
select
    location_id,
    round(sum(uses::decimal(24, 6)))::bigint as uses,
    sum(x) / sum(positions) as x_m,
    sum(y) / sum(positions) as y_m,
    sum(z) / sum(positions) as z_m
from location_sums
group by location_id
