-- Types the rows of a table of apps. An app may lack a category.
select
    line,
    blank as skipped,
    coalesce(problem, case when is_missing(app_id) then 'app_id is missing' end) as reason,
    app_id,
    case when not is_missing(category) then category end as category
from raw
