-- Each pattern, by its mean hour, with a name made from its days, its hours, and the POI and app
-- category that it has most in excess of all patterns together.
with excess as (
    select *, weight - sum(weight * share) over (partition by facet, name) as excess
    from pattern_profiles
    join patterns using (pattern_id)
)
select
    pattern_id, mean_hour, share,
    concat_ws(
        ', ',
        case when weekend_share < 0.12 then 'weekday ' when weekend_share > 0.6 then 'weekend ' else '' end
            || case
                when mean_hour < 5 or mean_hour >= 22.5 then 'nights'
                when mean_hour < 11.5 then 'mornings'
                when mean_hour < 14 then 'middays'
                when mean_hour < 17.5 then 'afternoons'
                else 'evenings'
            end,
        'near ' || left(arg_max(name, (round(excess, 9), name)) filter (facet = 'poi_category'), 40),
        left(arg_max(name, (round(excess, 9), name)) filter (facet = 'app_category'), 40) || ' apps'
    ) as name
from excess
group by pattern_id, mean_hour, share, weekend_share
-- The largest come first where there are too many to show.
order by rank() over (order by share desc, pattern_id) > 60, pattern_id
