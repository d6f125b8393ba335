-- How many journeys one person began in each month.
select strftime(local_date, '%Y-%m') as month, count(*) as journeys
from journeys
join diary using (user_id, start_time)
where user_id = $user_id
group by all
