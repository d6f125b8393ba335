-- Each segment's size. Those of one kind of people stand together.
select name as segment, count(*) as users, 100 * count(*) / sum(count(*)) over () as percent
from user_segments
group by name
order by name
