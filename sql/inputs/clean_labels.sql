-- Types the rows of a table of labels. A label with no user is everyone's.
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(label) then 'label is missing' end,
        bad_position(latitude, longitude),
        bad_value(
            'radius_m', radius_m, is_absent_number(radius_m) or to_number(radius_m) > 0,
            'a number above 0'
        )
    ) as reason,
    case when not is_missing(user_id) then user_id end as user_id,
    label,
    to_number(latitude) as latitude,
    to_number(longitude) as longitude,
    to_number(radius_m) as radius_m
from raw
