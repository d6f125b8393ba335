-- The minutes of each kind of `activity`. Of two readings that overlap, the later has the time that they share.
create table activity as
with turns as (
    select user_id, time as start_time, end_time, kind, row_number() over (order by time, end_time desc, kind) as turn
    from activity_spans() left join activity_kinds using (value)
),
pieces as (select fronts.*, kind from in_front('turns') as fronts join turns using (turn))
select
    span_id,
    round(sum(if(kind = 'still', minutes, 0)), 3) as still_minutes,
    round(sum(if(kind = 'walking', minutes, 0)), 3) as walking_minutes,
    round(sum(if(kind = 'running', minutes, 0)), 3) as running_minutes,
    round(sum(if(kind = 'cycling', minutes, 0)), 3) as cycling_minutes,
    round(sum(if(kind = 'vehicle', minutes, 0)), 3) as vehicle_minutes,
    round(sum(if(kind is null, minutes, 0)), 3) as other_activity_minutes
from cut_to_spans('pieces')
group by span_id
