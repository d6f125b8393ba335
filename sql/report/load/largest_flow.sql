-- The largest flow, and the hour in which most moves end. With no moves there is no row.
select
    origin_id, destination_id, moves,
    (select local_hour from hourly_flows group by all order by sum(moves) desc, local_hour limit 1) as busiest_hour
from location_flows
order by moves desc, origin_id, destination_id
limit 1
