-- Each user's uses by location and category of app. A user's shares add up to 1, however heavy their use.
create macro user_category_shares() as table
select *, uses / sum(uses) over (partition by user_id) as share
from (
    select user_id, location_id, app_category, sum(count) as uses
    from usage_records
    join app_categories using (app_id)
    where location_id != ''
    group by all
    having uses > 0
)
