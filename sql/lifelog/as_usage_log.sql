-- A use of an app is at the place of its stay. Places are personal, so the user is in the id.
select
    apps.user_id, time, local_time, apps.local_date,
    apps.user_id || '/' || place_id as location_id,
    value as app_id, 1 as count, null::bigint as bytes,
    events.latitude, events.longitude, file, line
from (from lifelog_actions where sensor = 'app' and value is not null) as apps
asof join events on apps.user_id = events.user_id and apps.time >= events.start_time
where place_id is not null
order by all
