-- The commonest routines of the person who has given the most labels.
with chosen as (
    select user_id
    from event_clusters
    left join places using (user_id, place_id)
    group by user_id
    order by count(distinct place_id) filter (label_source = 'given') desc, max(events) desc, user_id
    limit 1
)
select * from (
    select user_id, start_hour, end_hour, times_per_week,
        case
            when state = 'moving' then coalesce('from ' || label, 'on the move')
            else 'at ' || coalesce(label, 'an unnamed place')
        end as doing
    from event_clusters
    semi join chosen using (user_id)
    where state <> 'unknown'
    order by rank
    limit 6
)
order by start_hour
