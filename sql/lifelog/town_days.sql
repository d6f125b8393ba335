-- The time that each user stayed in each town on each date. Passing through is no stay.
select user_id, span_date as local_date, country, town, round(sum(span_minutes), 3) as stay_minutes
from diary_spans()
join places using (user_id, place_id)
where country is not null
group by all
order by all
