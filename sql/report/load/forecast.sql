-- Some locations' forecast of one measure, with its interval.
select
    location_id, bin_start, epoch(local_time)::bigint // 60 as minute,
    case $measure when 'uses' then uses when 'bytes' then bytes else users end as amount,
    case $measure when 'uses' then uses_low when 'bytes' then bytes_low else users_low end as low,
    case $measure when 'uses' then uses_high when 'bytes' then bytes_high else users_high end as high
from load_forecast
where amount is not null and location_id in (select unnest($locations))
