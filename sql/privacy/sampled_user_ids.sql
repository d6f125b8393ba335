-- A seeded sample of users, the same for any number of shards.
select user_id
from (select distinct user_id from usage_records)
order by md5($seed || ':' || user_id)
limit $users
