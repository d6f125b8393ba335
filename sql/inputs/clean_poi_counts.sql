-- Types the rows of a table of POI counts. An empty count is 0.
select
    line,
    blank as skipped,
    coalesce(
        problem,
        case when is_missing(location_id) then 'location_id is missing' end,
        case when is_missing(counts[1].category) then 'category is missing' end,
        list_any_value([
            bad_value(
                'the count', entry.count,
                is_absent_number(entry.count) or to_number(entry.count) >= 0, 'a number from 0 up'
            )
            for entry in counts
        ])
    ) as reason,
    location_id,
    [
        {'category': entry.category, 'pois': coalesce(to_number(entry.count), 0)}
        for entry in counts
    ] as counts
from raw
