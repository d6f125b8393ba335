-- One person's journeys, by the mode that covers most of each.
select
    main_mode, count(*) as journeys,
    sum(distance_m) / 1e3 as total_km,
    median(distance_m) / 1e3 as median_km,
    round(median(epoch(end_time) - epoch(start_time)) / 60)::int as median_minutes,
    sum((transfers > 0)::int)::bigint as with_a_change,
    round(sum(wait_minutes))::int as minutes_of_waiting
from journeys
where user_id = $user_id
group by main_mode
order by journeys desc, main_mode
