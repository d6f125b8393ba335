-- One person's largest usage patterns.
select
    pattern_id,
    records as their_records,
    [entry.id for entry in locations[:3]] as their_locations,
    array_to_string([entry.id for entry in apps[:3]], ', ') as their_apps
from user_patterns
where user_id = $user_id
order by records desc, pattern_id
limit 20
