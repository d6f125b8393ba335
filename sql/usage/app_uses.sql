-- Each app's uses on each date.
select local_date, app_id, sum(count)::bigint as uses
from usage_records
group by all
