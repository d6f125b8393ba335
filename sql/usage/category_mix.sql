-- Section 5.2: the sums over users in H_k and G_k, for one side and some users. A user's pattern
-- counts by its share π, and an item by its share of the pattern's uses.
-- Terms are added as integers, so that the result does not depend on their order.
with items as (
    select user_id, pattern_id, share, unnest(items, recursive := true),
        list_sum([item.count for item in items]) as uses
    from (select *, case $side when 'location' then locations else apps end as items from user_patterns)
)
select
    pattern_id,
    category,
    sum(($mass_per_user::double * share * count / uses * weight)::bigint)::decimal(38, 0) as mass,
    count(distinct user_id) as users
from items
join features using (id)
group by all
