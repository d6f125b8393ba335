-- Some locations' load on each date since one. Users cannot be added up, so theirs is the peak.
select
    location_id, local_date,
    case $measure when 'uses' then sum(uses) when 'bytes' then sum(bytes) else max(users) end::double as amount
from location_load
where local_date >= $since and location_id in (select unnest($locations))
group by all
