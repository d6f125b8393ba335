-- Each pattern's most used locations or apps, with their share of its uses and of all uses.
with counts as (
    select pattern_id, entry.id as id, sum(entry.count) as uses
    from (select pattern_id, unnest(if($side = 'app', apps, locations)) as entry from user_patterns)
    group by all
)
select
    pattern_id, id,
    round(uses / sum(uses) over (partition by pattern_id), 4) as share,
    round(sum(uses) over (partition by id) / sum(uses) over (), 4) as overall
from counts
qualify id != '' and row_number() over (partition by pattern_id order by uses desc, id) <= $max_rows
order by pattern_id, uses desc, id
