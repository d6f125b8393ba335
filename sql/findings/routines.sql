-- The commonest routines of the person who has most events in routines at labelled places.
with routines as (
    select event_clusters.*, label
    from event_clusters
    left join places using (user_id, place_id)
    where state <> 'unknown'
),
chosen as (
    select user_id
    from routines
    group by user_id
    order by count(distinct label) desc, max(events) desc, user_id
    limit 1
)
select * from (
    select user_id, start_hour, end_hour, events,
        case
            when state = 'moving' then 'on the move'
            else 'at ' || coalesce(label, 'place ' || place_id, 'an unknown place')
        end as doing
    from routines
    semi join chosen using (user_id)
    order by cluster_id
    limit 6
)
order by start_hour
