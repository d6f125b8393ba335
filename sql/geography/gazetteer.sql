-- The file is one object, with a member for each town.
select
    name as town, countrycode as country, admin1code as region, timezone, population, latitude, longitude
from (
    select unnest(map_values(json), recursive := true)
    from read_json($path, records := false, maximum_object_size := 200_000_000, columns := {
        json: 'map(varchar, struct(name varchar, countrycode varchar, admin1code varchar, timezone varchar, population bigint, latitude double, longitude double))'
    })
)
order by population desc, town, latitude, longitude
