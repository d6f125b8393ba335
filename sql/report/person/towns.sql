-- One person's days in each country, and in each town. A day counts wherever it has a stay.
select
    grouping(town) = 1 as is_country, country, town,
    count(distinct local_date) as days,
    max(local_date) - date '1970-01-01' as last_day
from town_days
where user_id = $user_id
group by grouping sets ((country), (country, town))
order by days desc, sum(stay_minutes) desc, country, town, is_country
