-- Section 2: counts per user, time bin, location and app. Bins follow the local wall clock.
with binned as (
    select
        user_id,
        make_timestamp(epoch_us(local_time) - epoch_us(local_time) % (60000000::bigint * $bin_minutes)) as local_bin,
        -- Bins that divide an hour tell the two passes through a repeated hour apart.
        case when 60 % $bin_minutes = 0 then epoch_us(time) - epoch_us(local_time) end as shift_us,
        location_id,
        app_id,
        sum(count)::bigint as count,
        sum(bytes)::bigint as bytes
    from usage_log
    group by all
)
select
    user_id,
    case
        when shift_us is null then local_bin::timestamptz
        else make_timestamptz(epoch_us(local_bin) + shift_us)
    end as bin_start,
    local_bin as local_time,
    local_bin::date as local_date,
    location_id,
    app_id,
    count,
    bytes
from binned
order by user_id, bin_start, location_id, app_id
