-- Where the user was in each record, once flips between neighbouring locations are taken out.
with uses as (
    select user_id, bin_start, local_time, location_id, sum(count) as uses
    from usage_records
    where location_id != ''
    group by all
),
used as (
    select user_id, bin_start, local_time, arg_min(location_id, (-uses, location_id)) as location_id
    from uses
    group by all
),
-- A session keeps its user where they last were. One that a later use has left behind does not.
mains as (
    from used
    union all
    select later.user_id, later.bin_start, later.local_time, later.location_id
    from session_bins as later
    asof join used on used.user_id = later.user_id and used.bin_start <= later.bin_start
    where used.bin_start < later.bin_start and used.location_id = later.location_id
),
changes as (
    select *, location_id is distinct from lag(location_id) over (partition by user_id order by bin_start) as is_new
    from mains
),
-- A visit is a run of records with one most used location.
records as materialized (
    select *, (sum(is_new::int) over (partition by user_id order by bin_start))::bigint as visit from changes
),
runs as (
    select
        user_id, visit, location_id,
        count(*) as records,
        (epoch(max(bin_start)) - epoch(min(bin_start))) / 60 as minutes
    from records
    group by all
),
visits as materialized (
    select
        user_id, visit, location_id,
        sum(records) over here as own_records,
        -- A phone that flips makes long runs by chance: the longest of n is about log2(n) records.
        minutes >= 60 and records >= 3 + log2(1 + sum((records < 3)::int) over here) as is_lasting
    from runs
    window here as (partition by user_id, location_id)
),
-- A brief visit may belong to any neighbour among the three visits either side.
offers as (
    select brief.user_id, brief.visit, other.location_id, other.own_records,
        other.is_lasting and abs(step) = 1 as adjoins_lasting
    from (
        select *, unnest([-3, -2, -1, 1, 2, 3]) as step from visits where not is_lasting
    ) as brief
    join visits as other on other.user_id = brief.user_id and other.visit = brief.visit + step
    semi join location_neighbours as pair
        on pair.location_id = brief.location_id and pair.neighbour_id = other.location_id
    union all
    select user_id, visit, location_id, own_records, false from visits
),
settled as (
    select user_id, visit, arg_min(location_id, (not adjoins_lasting, -own_records, location_id)) as location_id
    from offers
    group by all
)
select
    user_id, bin_start, local_time, settled.location_id,
    settled.location_id != records.location_id as is_flip,
    case
        -- A long bin is an hour longer when the clocks go back.
        when (epoch(bin_start) - epoch(lag(bin_start) over own)) / 60 <= greatest(180, $bin_minutes + 60)
        then nullif(lag(settled.location_id) over own, settled.location_id)
    end as origin_id
from records
join settled using (user_id, visit)
window own as (partition by user_id order by bin_start)
order by user_id, bin_start
