-- Each pattern, by its mean hour. The largest come first where there are too many to show.
select pattern_id, mean_hour, share, name
from patterns
order by rank() over (order by share desc, pattern_id) > $max_shown, mean_hour, pattern_id
