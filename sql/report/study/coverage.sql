-- For the commonest sensors: who has them, and how much of a day they cover.
select
    sensor,
    count(distinct user_id) filter (readings is not null) as people_with_it,
    count(*) filter (readings > 0) as days_with_readings,
    median(hours_covered) filter (readings > 0)::int as median_hours_on_those_days
from lifelog_coverage
group by sensor
order by days_with_readings desc, sensor
limit 20
