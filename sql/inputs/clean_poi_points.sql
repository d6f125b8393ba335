-- Types the rows of a list of POIs.
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(category) then 'category is missing' end,
        bad_position(latitude, longitude)
    ) as reason,
    poi_id,
    category,
    to_number(latitude) as latitude,
    to_number(longitude) as longitude
from raw
