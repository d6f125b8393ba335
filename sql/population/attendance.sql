-- The people at an event and on the mean of $usual_days comparable days, for each group of them.
with bands(position, name, from_minutes, to_minutes) as (
    values (1, 'under 1 h', 0, 60), (2, '1 to 2 h', 60, 120), (3, '2 to 4 h', 120, 240),
        (4, '4 to 8 h', 240, 480), (5, '8 h or more', 480, null)
),
members as materialized (
    select attendees.*, unnest([
        {'group': 'all', 'key': ''},
        {'group': case when home_zone_id is null then 'no_home'
            when list_contains($zone_ids, home_zone_id) then 'residents' else 'visitors' end, 'key': ''},
        {'group': 'home', 'key': home_zone_id},
        {'group': 'stayed', 'key': bands.name}
    ], recursive := true)
    from attendees
    join bands on minutes >= from_minutes and (minutes < to_minutes or to_minutes is null)
),
-- The median is that of people, so each user counts by their weight.
ranked as (
    select *,
        2 * sum(weight) over (own order by minutes) >= sum(weight) over own as is_in_upper_half
    from members
    where key is not null
    window own as (partition by "group", key, is_event)
),
sums as (
    select
        "group", key,
        sum(users) filter (is_event) as users,
        sum(weight) filter (is_event) / $units as people,
        sum(weight) filter (not is_event) / $units as usual_total,
        min(minutes) filter (is_event and is_in_upper_half) as minutes,
        min(minutes) filter (not is_event and is_in_upper_half) as usual_minutes
    from ranked
    group by all
),
totals("group", key) as (values ('all', ''), ('residents', ''), ('visitors', ''), ('no_home', ''))
select
    "group",
    case "group" when 'home' then key end as zone_id,
    case "group" when 'home' then zones.name when 'stayed' then key end as name,
    round(coalesce(sums.people, 0), 1) as people,
    round(coalesce(usual_total, 0) / nullif($usual_days, 0), 1) as usual,
    round(round(coalesce(sums.people, 0), 1) - usual, 1) as excess,
    coalesce(users, 0)::bigint as users,
    minutes,
    usual_minutes
from sums
full join totals using ("group", key)
left join zones on "group" = 'home' and zones.zone_id = key
left join bands on "group" = 'stayed' and bands.name = key
order by list_position(['all', 'residents', 'visitors', 'no_home', 'stayed', 'home'], "group"),
    bands.position, excess desc, sums.people desc, key
