-- The reason to reject a pair of coordinates, or null. Receivers write (0, 0) when they have no fix.
create macro bad_position(latitude, longitude) as coalesce(
    bad_value('latitude', latitude, abs(to_number(latitude)) <= 90, 'between -90 and 90'),
    bad_value('longitude', longitude, abs(to_number(longitude)) <= 180, 'between -180 and 180'),
    case when to_number(latitude) = 0 and to_number(longitude) = 0 then 'position is (0, 0)' end
)
