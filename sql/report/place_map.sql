-- One person's places in kilometres from the first, out to where four fifths of their stays lie.
with own as (from places where user_id = $user_id and latitude is not null),
centre as (select latitude as north, longitude as east from own order by rank limit 1),
placed as (
    select
        own.*,
        round(((longitude - east + 540) % 360 - 180) * 111.195 * cos(radians(north)), 3) as east_km,
        round((latitude - north) * 111.195, 3) as north_km,
        sqrt(east_km ^ 2 + north_km ^ 2) as km,
        sum(stays) over (order by km, rank) / sum(stays) over () as share_of_stays
    from own, centre
)
select
    case when rank < 7 then rank end as rank,
    if(rank < 7, coalesce(left(label, 60), 'Place ' || (rank + 1)), 'Elsewhere') as doing,
    round(duration_minutes / 60, 1) as hours, east_km, north_km
from placed
where km <= 3 * (select min(km) from placed where share_of_stays >= 0.8)
order by placed.rank
limit 100
