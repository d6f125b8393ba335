-- A seeded sample of the users who are no machines, the same for any number of shards.
select user_id
from (select distinct user_id from usage_records)
anti join machines using (user_id)
order by md5($seed || ':' || user_id)
limit $users
