-- Sums over users of their share of use near each kind of POI, with the squares that give its variance.
with own as (
    select user_id, category as poi_category, app_category, sum(uses) as uses, sum(share * tfidf) as part
    from user_category_shares()
    join location_features using (location_id)
    group by all
),
both_levels as (
    select *, sum(part) over (partition by user_id, poi_category) as whole from own
    union all
    -- The row without a category of app stands for all of them.
    select user_id, poi_category, null, sum(uses), sum(part), sum(part) from own group by user_id, poi_category
)
select
    poi_category, app_category,
    count(*) as users,
    sum(uses)::bigint as uses,
    sum((part * $units)::bigint)::bigint as part,
    sum((part * part * $units)::bigint)::bigint as part_squared,
    sum((part * whole * $units)::bigint)::bigint as part_by_whole
from both_levels
group by all
