-- A zone's offset from UTC on 1 January 1970, and at each change of it until 2100. A change is
-- narrowed to its day, then its hour, then its minute.
with days as (
    select
        range as day_s,
        epoch(timezone($zone, to_timestamp(day_s)))::bigint - day_s as offset_s
    from range(0, epoch(date '2101-01-01')::bigint, 86400)
),
changed_days as (
    select day_s, offset_s from days qualify offset_s <> lag(offset_s) over (order by day_s)
),
changed_hours as (
    select min(day_s - range) as hour_s, offset_s
    from changed_days, range(0, 86400, 3600)
    where epoch(timezone($zone, to_timestamp(day_s - range))) - (day_s - range) = offset_s
    group by day_s, offset_s
)
select min(hour_s - range) as from_s, offset_s
from changed_hours, range(0, 3600, 60)
where epoch(timezone($zone, to_timestamp(hour_s - range))) - (hour_s - range) = offset_s
group by hour_s, offset_s
union all
select day_s, offset_s from days where day_s = 0
order by from_s
