-- Where one person mostly is in the middle of each half-hour of the week, over their latest 26 weeks.
with own as (from diary where user_id = $user_id and state != 'unknown'),
instants as (
    select state, place_id, unnest(range(
        time_bucket(interval 30 minute, local_start_time + interval 15 minute) + interval 15 minute,
        local_end_time, interval 30 minute
    )) as instant
    from own
    where local_end_time > (select max(local_end_time) from own) - interval 26 week
),
counts as (
    select
        isodow(instant) as weekday, hour(instant) + minute(instant) // 30 / 2 as from_hour,
        if(state = 'moving', 'On the move', coalesce(left(name, 40), 'Elsewhere')) as doing,
        count(*) as times
    from instants
    left join place_names on id = place_id
    group by all
)
select
    weekday, from_hour, first(doing order by times desc, doing) as doing,
    max(times) / sum(times) as share
from counts
group by all
order by all
