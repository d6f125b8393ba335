-- The users in each zone at half past each hour, and the people that they stand for.
with stays as (
    select
        zone_id, local_date, weight,
        epoch(local_start - local_date::timestamp)::bigint // 3600 as first_hour,
        epoch(local_end - local_date::timestamp)::bigint // 3600 as stop_hour
    from usage_stays
    where zone_id is not null
),
spans as (
    select zone_id, local_date, first_hour, stop_hour, count(*) as users, sum(weight) as people from stays group by all
)
select zone_id, local_date, local_hour, sum(users)::bigint as users, sum(people)::bigint as people
from (select *, unnest(range(first_hour, stop_hour)) as local_hour from spans)
group by all
