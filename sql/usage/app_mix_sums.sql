-- Uses per location and category of app. Shares are summed as whole units, which no order of adding changes.
select
    location_id, app_category,
    count(*) as users,
    sum(uses)::bigint as uses,
    sum((share * $units)::bigint)::bigint as user_weight
from user_category_shares()
group by all
