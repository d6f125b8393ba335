-- Figure 3: how much the log says of each user. $log_bins is the number of bins in its days.
with gaps as (
    select user_id, epoch_us(time) - epoch_us(lag(time) over (partition by user_id order by time)) as us
    from usage_log
),
spacing as (
    select user_id, count(*) as "rows", median(us) / 1e6 as median_gap_s, avg(us) / 1e6 as mean_gap_s
    from gaps
    group by user_id
),
variety as (
    select
        user_id,
        count(distinct bin_start) as records,
        count(distinct nullif(location_id, '')) as locations,
        count(distinct nullif(app_id, '')) as apps
    from usage_records
    group by user_id
)
select *, greatest(1 - records / $log_bins, 0) as missing_ratio
from spacing
join variety using (user_id)
order by user_id
