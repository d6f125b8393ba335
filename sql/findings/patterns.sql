-- The largest pattern in each four hours of the day, with the POI and app category that it has
-- most in excess of the other patterns.
with excess as (
    select *, weight - sum(weight * share) over (partition by facet, name) as excess
    from pattern_profiles
    join patterns using (pattern_id)
)
select
    mean_hour,
    share,
    arg_max(name, excess) filter (facet = 'poi_category') as poi_category,
    arg_max(name, excess) filter (facet = 'app_category') as app_category
from excess
group by pattern_id, mean_hour, share
qualify row_number() over (partition by floor(mean_hour / 4) order by share desc, pattern_id) = 1
order by mean_hour
