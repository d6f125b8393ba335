-- Each user's home and workplace over some dates of their stays.
-- A date's hours count for half as much with each $half_life_days before $last_date.
with logged as materialized (
    select *, epoch(local_end - local_start)::bigint // 1800 as half_hours from usage_stays
),
totals as materialized (
    select user_id, location_id, sum(half_hours) as half_hours,
        arg_min(neighbour_id, (-half_hours, local_start)) as neighbour_id,
        unnest(arg_max(struct_pack(zone_id, latitude, longitude), local_start))
    from logged
    group by user_id, location_id
),
-- A place that two towers serve may go by either from one fortnight to the next.
names as (
    select own.user_id, own.location_id, coalesce(other.location_id, own.location_id) as place_id
    from totals as own
    left join totals as other
        on other.user_id = own.user_id and other.location_id = own.neighbour_id
        and (other.half_hours, other.location_id) > (own.half_hours, own.location_id)
),
days as materialized (
    select
        user_id, place_id, local_date,
        sum(half_hours) as half_hours,
        sum(sightings) as sightings,
        bool_or(local_start <= local_date + interval 4 hours and local_date + interval 4 hours < local_end) as is_night
    from logged
    join names using (user_id, location_id)
    group by all
),
residents as (
    select user_id from days
    group by all
    having sum(half_hours) >= 0.4 * 48 * $logged_days and count(distinct local_date) filter (sightings > 0) >= 2
),
places as (
    select user_id, place_id, count(*) filter (is_night) as nights,
        sum(half_hours * (1e6 * pow(0.5, ($last_date - local_date) / $half_life_days))::bigint) as weight
    from days
    semi join residents using (user_id)
    group by all
),
homes as materialized (
    select user_id, place_id as home_location_id, nights as home_nights
    from places
    qualify row_number() over (partition by user_id order by weight desc, place_id) = 1
),
-- Only days from this home count, so that the last home is not taken for the workplace.
days_from_home as materialized (
    select days.user_id, local_date, count(*) over (partition by days.user_id) as dates
    from days
    join homes on homes.user_id = days.user_id and home_location_id = place_id
),
workplaces as (
    select user_id, place_id, count(*) as work_days, sum(half_hours) as half_hours
    from days
    join days_from_home using (user_id, local_date)
    join homes using (user_id)
    where place_id != home_location_id and half_hours >= 8
    group by all
    having count(*) filter (sightings > 0) >= greatest(2, max(dates) / 4)
),
work as (
    select user_id, place_id as work_location_id, work_days
    from workplaces
    qualify row_number() over (partition by user_id order by half_hours desc, place_id) = 1
)
select homes.*, work.* exclude (user_id), zone_id, neighbour_id, latitude, longitude
from homes
left join work using (user_id)
join totals on totals.user_id = homes.user_id and totals.location_id = home_location_id
order by homes.user_id
