-- For each person and sensor, a letter for each day since a date: `a` for no hour covered, `b` for one,
-- and so on, or a space if they were not enrolled.
with days as (
    select user_id, sensor, min(local_date) as first_date, string_agg(chr(97 + hours_covered::int), '' order by local_date) as letters
    from compliance
    where local_date >= $since and sensor in (select unnest($sensors))
    group by all
)
select user_id, sensor, repeat(' ', first_date - $since) || letters as letters
from days
order by all
