-- Each pattern's weightiest categories of POI and of app, beside their weight in all patterns together.
select
    pattern_id, facet, left(name, 60) as item, round(weight, 4) as share,
    round(sum(weight * patterns.share) over (partition by facet, name), 4) as overall
from pattern_profiles
join (select pattern_id, share from patterns) as patterns using (pattern_id)
where facet != 'hour' and name is not null
qualify row_number() over (partition by pattern_id, facet order by weight desc, name) <= 8
order by pattern_id, facet, weight desc, name
