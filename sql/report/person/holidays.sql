-- One person's holidays, the latest first.
select
    first_date - date '1970-01-01' as first_day, last_date - date '1970-01-01' as last_day,
    nights, nights_known, towns, countries
from holidays
where user_id = $user_id
order by holiday_id desc
