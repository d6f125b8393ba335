-- The positions of one person's places.
select latitude, longitude from places where user_id = $user_id and latitude is not null
