-- One person's surest contrasts.
select description
from action_contrasts
where user_id = $user_id
order by corrected_p, difference desc, description
limit 10
