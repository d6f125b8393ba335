-- The sensors that cover the most hours.
select sensor
from compliance
group by sensor
order by sum(hours_covered) desc, sensor
limit $max_rows
