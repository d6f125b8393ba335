-- Each pattern's weights on the hours and on the 24 weightiest categories of each kind.
with weighted as (
    select pattern_id, facet, name, weight, sum(weight * share) over (partition by facet, name) as overall
    from pattern_profiles
    join (select pattern_id, share from patterns) using (pattern_id)
    where name is not null
)
select pattern_id, facet, left(name, 60) as item, weight, round(weight - overall, 6) as excess
from weighted
qualify dense_rank() over (partition by facet order by round(overall, 9) desc, name) <= 24
order by all
