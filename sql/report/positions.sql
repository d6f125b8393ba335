-- Where some locations are, to about a metre.
select location_id, round(latitude, 5) as latitude, round(longitude, 5) as longitude
from locations
where location_id in (select unnest($locations))
