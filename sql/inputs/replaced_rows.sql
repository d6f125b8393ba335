-- The moments of old files that their paired new files replace.
-- A correction under the same name covers its whole span. Under another name it covers the span
-- of each user and sensor in it. Any paired file replaces the very moments that it holds.
with covered as (
    select
        old_id, user_id, sensor,
        greatest(min(time), any_value(new_first)) as first_time,
        least(max(time), any_value(new_last)) as last_time
    from (
        select file_id, user_id, sensor, unnest([min(time), max(time)]) as time
        from new_rows
        group by file_id, user_id, sensor
    )
    join pairs on new_id = file_id
    where is_correction and not is_same_name
    group by old_id, new_id, user_id, sensor
)
select old_rows.*
from old_rows
semi join (from pairs where is_correction and is_same_name)
    on old_id = file_id and time between new_first and new_last
union
select old_rows.*
from old_rows
semi join covered
    on old_id = file_id and covered.user_id = old_rows.user_id and covered.sensor = old_rows.sensor
    and time between first_time and last_time
union
select old_rows.*
from old_rows
join new_rows using (user_id, sensor, time)
semi join pairs on old_id = old_rows.file_id and new_id = new_rows.file_id
