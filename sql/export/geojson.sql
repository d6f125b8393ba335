-- The rows that have a position or a route, as GeoJSON features (RFC 7946).
-- A line is cut where it crosses 180°, or a map would draw it the long way round.
with crossed as (
    select
        to_json(exported) as properties,
        latitude,
        longitude,
        list_transform(route, lambda point: [point.longitude, point.latitude]) as line,
        list_filter(range(1, len(line)), lambda i: abs(line[i + 1][1] - line[i][1]) > 180) as cuts,
        list_transform(cuts, lambda i: round(line[i][2] + (line[i + 1][2] - line[i][2]) * coalesce(
            (180 - abs(line[i][1])) / nullif(360 - abs(line[i][1]) - abs(line[i + 1][1]), 0), 0
        ), 7)) as cut_latitudes
    from exported
    where latitude is not null or route is not null
)
select json_object(
    'type', 'Feature',
    'geometry', case
        when line is null then json_object('type', 'Point', 'coordinates', [longitude, latitude])
        when len(cuts) = 0 then json_object('type', 'LineString', 'coordinates', line)
        else json_object('type', 'MultiLineString', 'coordinates', list_transform(
            range(len(cuts) + 1),
            lambda k: list_concat(
                if(k > 0, [[180 * sign(line[cuts[k] + 1][1])::double, cut_latitudes[k]]], []),
                line[coalesce(cuts[k], 0) + 1:coalesce(cuts[k + 1], len(line))],
                if(k < len(cuts), [[180 * sign(line[cuts[k + 1]][1])::double, cut_latitudes[k + 1]]], [])
            )
        ))
    end,
    'properties', json_merge_patch(properties, '{"latitude": null, "longitude": null, "route": null}')
)::varchar as feature
from crossed
