-- Each location that has a capacity, in the first week that may pass it and by the measure that is
-- furthest over. Those that run out first lead, and those that never do come last.
with measures as (
    select location_id, week_start, false as is_bytes, peak, peak_high, capacity from load_outlook
    union all
    select location_id, week_start, true, peak_bytes, peak_bytes_high, capacity_bytes from load_outlook
)
select *, peak_high > capacity as is_over
from measures
where is_over is not null
qualify row_number() over (
    partition by location_id order by is_over desc, week_start, peak_high / capacity desc, is_bytes
) = 1
order by is_over desc, week_start, peak_high / capacity desc, location_id
