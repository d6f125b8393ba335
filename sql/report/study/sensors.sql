-- The sensors that cover the most hours, and the last date of the study.
select sensor, max(max(local_date)) over () as last_date, min(min(local_date)) over () as first_date
from compliance
group by sensor
order by sum(hours_covered) desc, sensor
limit $max_rows
