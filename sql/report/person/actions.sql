-- The commonest things that one person did in each event on each day: their apps, and their calls and messages.
select
    event_id, local_date - date '1970-01-01' as day,
    case sensor when 'app' then left(value, 60) when 'call' then 'calls' else 'messages' end as action,
    count(*) as times
from diary_actions
where user_id = $user_id and (sensor in ('call', 'sms') or (sensor = 'app' and value is not null and not is_system_app(value)))
group by event_id, day, action
qualify row_number() over (partition by event_id, day order by times desc, action) <= $max_rows
order by event_id, day, times desc, action
