-- Each enrolled person's days, and on how many of them anything came. The least compliant come first.
select user_id, count(distinct local_date) as days, count(distinct local_date) filter (hours_covered > 0) as days_with_readings
from compliance
group by user_id
order by days_with_readings / days, user_id
