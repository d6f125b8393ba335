-- How far a longitude lies east of another, the short way round.
create macro degrees_east(longitude, origin) as (longitude - origin + 540) % 360 - 180
