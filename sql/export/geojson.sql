-- The rows that have a position, as GeoJSON features (RFC 7946).
select json_object(
    'type', 'Feature',
    'geometry', json_object('type', 'Point', 'coordinates', [longitude, latitude]),
    'properties', json_merge_patch(to_json(exported), '{"latitude": null, "longitude": null}')
)::varchar as feature
from exported
where latitude is not null
