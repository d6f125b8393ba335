-- The fixes of one of Polarsteps' trips. The app writes times as Unix seconds.
select
    line,
    'location' as sensor,
    entry::json ->> 'time' as time,
    entry::json ->> 'lat' as latitude,
    entry::json ->> 'lon' as longitude
from entries
