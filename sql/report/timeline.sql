-- One person's latest days, those with half of their time known first, as stretches of the local clock.
with spans as (from diary_spans() where user_id = $user_id),
days as (
    select span_date
    from spans
    where state != 'unknown'
    group by span_date
    order by sum(span_minutes) >= 720 desc, span_date desc
    limit $days
),
named as (
    select
        span_date, state, is_anomaly,
        case when rank < 7 then rank end as rank,
        case
            when state != 'stationary' then if(state = 'moving', 'Moving', 'Unknown')
            when rank < 7 then coalesce(left(label, 60), 'Place ' || (rank + 1))
            else 'Elsewhere'
        end as doing,
        round(epoch(timezone(timezone, span_start) - span_date::timestamp) / 3600, 3) as from_hour,
        round(epoch(timezone(timezone, span_end) - span_date::timestamp) / 3600, 3) as to_hour
    from spans
    semi join days using (span_date)
    left join places using (user_id, place_id)
)
select
    strftime(span_date, '%a %-d %b %y') as day, rank, doing, from_hour, to_hour,
    case when is_anomaly and state = 'stationary' then (from_hour + to_hour) / 2 end as anomaly_hour
from named
order by span_date, from_hour
limit 4000
