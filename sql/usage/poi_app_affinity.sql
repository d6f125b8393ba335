-- The lift of each category of app near each kind of POI. Its error is that of a ratio of sums over users.
with city as (
    select app_category, sum(user_weight::decimal(38, 9)) as weight from location_app_mix group by all
),
support as (
    select category as poi_category, app_category, count(*) as locations
    from location_app_mix
    join location_features using (location_id)
    group by all
),
shares as (
    select
        poi_category, one.app_category, one.users, one.uses,
        one.part / every.part as share,
        sqrt(greatest(0, one.part_squared - 2 * share * one.part_by_whole + share * share * every.part_squared) * $units)
            / every.part as error,
        weight / (select sum(weight) from city) as city_share
    from affinity_sums as one
    join (from affinity_sums where app_category is null and part > 0) as every using (poi_category)
    join city on city.app_category = one.app_category
    where weight > 0
)
select
    poi_category, app_category, users, uses, locations,
    round(share, 6) as share,
    round(shares.share / city_share, 6) as lift,
    if(users >= $min_users, round(greatest(0, shares.share - 1.96 * error) / city_share, 6), null) as lift_low,
    if(users >= $min_users, round((shares.share + 1.96 * error) / city_share, 6), null) as lift_high,
    users >= $min_users and lift >= $min_lift and shares.share - $errors * error > city_share as is_finding
from shares
join support using (poi_category, app_category)
order by poi_category, app_category
