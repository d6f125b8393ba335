-- A question from the command line.
from search_diary(
    user_id := $user_id::varchar, place := $place::varchar, state := $state::varchar,
    sensor := $sensor::varchar, value := $value::varchar[], direction := $direction::varchar,
    first_date := $first_date::date, last_date := $last_date::date, hours := $hours::varchar,
    full_scan := $full_scan,
    origin := $origin::varchar, destination := $destination::varchar, mode := $mode::varchar,
    town := $town::varchar, country := $country::varchar
)
