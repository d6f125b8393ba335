-- The words of one kind that a question can use, commonest first.
with located as (from places union all by name (select null::varchar as town, null::varchar as country limit 0)),
terms as (
    select 'label' as kind, user_id, unnest(list_distinct([place_label, routine_label])) as term from diary
    union all select 'label', user_id, name from places where name != label
    union all select 'place', user_id, unnest(list_distinct([label, name])) from places
    union all select 'town', user_id, town from located
    union all select 'country', user_id, country from located
    union all select 'user', null, user_id from diary
    union all select 'sensor', user_id, sensor from lifelog_actions
    union all select 'direction', user_id, direction from diary_actions
    union all select 'value', user_id, unnest([value, category]) from diary_actions
)
select term
from terms
where kind = $kind and coalesce(user_id = $user_id::varchar, true) and term is not null
group by term
order by count(*) desc, term
limit 5000
