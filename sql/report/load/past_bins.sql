-- Every bin since a date in which any location has a row.
select distinct bin_start, epoch(local_time)::bigint // 60 as minute
from location_load
where local_date >= $since
order by bin_start
