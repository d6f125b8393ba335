-- The users in each zone at half past each hour, and the people that they stand for.
-- Any further column of the stays, such as a home zone, divides the counts.
with stays as (
    select
        * exclude (local_start, local_end),
        epoch(local_start - local_date::timestamp)::bigint // 3600 as first_hour,
        epoch(local_end - local_date::timestamp)::bigint // 3600 as stop_hour
    from usage_stays
    where zone_id is not null
),
spans as (
    select * exclude (weight), count(*) as users, sum(weight) as people from stays group by all
)
select * exclude (first_hour, stop_hour, users, people), sum(users)::bigint as users, sum(people)::bigint as people
from (select *, unnest(range(first_hour, stop_hour)) as local_hour from spans)
group by all
