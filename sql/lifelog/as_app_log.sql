-- Every use of an app, where nothing says where it was. The empty location_id stands for none.
select
    user_id, time, local_time, local_date, '' as location_id,
    value as app_id, 1 as count, null::bigint as bytes,
    null::double as latitude, null::double as longitude, file, line
from lifelog_actions
where sensor = 'app' and value is not null
order by all
