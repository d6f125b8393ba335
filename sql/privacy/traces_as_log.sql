-- Some users' synthetic traces, with the columns that binning needs.
select user_id, time, local_time, location_id, app_id, 1 as count, null::bigint as bytes
from traces
semi join users using (user_id)
