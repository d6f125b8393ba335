-- Whether a row of usage_stays covers 04:00.
create or replace temp macro is_overnight(local_start, local_end) as
    local_start::time <= time '04:00' and local_start::date + interval 4 hours < local_end
