-- Some locations' load in each bin since a date, which leaves out the bins that had none.
select location_id, bin_start, case $measure when 'uses' then uses when 'bytes' then bytes else users end as amount
from location_load
where local_date >= $since and location_id in (select unnest($locations))
