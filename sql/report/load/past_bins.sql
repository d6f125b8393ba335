-- Every bin between two dates in which any location has a row.
select distinct bin_start, epoch(local_time)::bigint // 60 as minute
from location_load
where local_date between $since and $until
order by bin_start
