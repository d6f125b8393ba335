-- Types the rows of a table of locations. A location may lack a position.
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(location_id) then 'location_id is missing' end,
        case
            when not (is_absent_number(latitude) and is_absent_number(longitude))
                then bad_position(latitude, longitude)
        end
    ) as reason,
    location_id,
    to_number(latitude) as latitude,
    to_number(longitude) as longitude
from raw
