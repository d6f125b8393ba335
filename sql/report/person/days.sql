-- How far one person went on each day; null where too little is known.
select local_date - date '1970-01-01' as day, round(distance_km, 1) as km
from daily_features
where user_id = $user_id
order by day
