-- Each app in the records, with its uses.
select app_id, sum(count)::bigint as uses
from usage_records
group by app_id
