-- Stated totals per location and bin. The bins are those of `with_bins` in records.py.
with binned as (
    select
        location_id,
        make_timestamp(epoch_us(local_time) // (60000000::bigint * $bin_minutes) * 60000000 * $bin_minutes) as local_bin,
        if(60 % $bin_minutes = 0, epoch_us(time) - epoch_us(local_time), null) as shift_us,
        -- One person can be among the users of several rows, so those cannot be added.
        if(count(*) = 1, round(any_value(users)), null)::bigint as users,
        -- Decimals add up to the same in any order.
        round(sum(count::decimal(24, 6)))::bigint as uses,
        sum(bytes)::bigint as bytes
    from totals
    group by all
)
select
    location_id,
    coalesce(make_timestamptz(epoch_us(local_bin) + shift_us), local_bin::timestamptz) as bin_start,
    local_bin as local_time,
    local_bin::date as local_date,
    users,
    uses,
    bytes
from binned
order by location_id, bin_start
