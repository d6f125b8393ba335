-- One person's places, by rank. An id is text, since it goes into a file as it is.
select
    place_id::varchar as id,
    coalesce(label, 'Place ' || (rank + 1)) as name,
    if(label_source = 'given', label, '') as given,
    coalesce(
        if(label_source = 'given', upper(role[1]) || role[2:], label), places.name, 'Place ' || (rank + 1)
    ) as unnamed,
    round(latitude, 5) as latitude, round(longitude, 5) as longitude,
    stays as visits, round(duration_minutes / 60, 1) as hours, nights, first_date
from places
where user_id = $user_id
order by rank
