-- One person's days: how much of each is known, and how far they went.
select
    local_date - date '1970-01-01' as day,
    round(100 * observed_share)::int as observed_percent,
    round(distance_km, 1) as km
from daily_features
where user_id = $user_id
order by day
