-- The size of one person's diary.
select
    min(local_date) as first_date,
    max(local_end_time)::date as last_date,
    count(*) filter (state = 'stationary') as stays,
    count(*) filter (state = 'moving') as trips,
    count(distinct place_id) as places,
    count(distinct local_date) filter (is_anomaly) as unusual_days,
    coalesce(sum(duration_minutes) filter (state != 'unknown') / nullif(sum(duration_minutes), 0), 0) as known_share
from diary
where user_id = $user_id
