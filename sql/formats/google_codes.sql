-- One spelling for Google's `IN_VEHICLE`, `inVehicle` and `in vehicle`. Its words for unknown are null.
create macro code(text) as (
    case when text not ilike '%unknown%' then regexp_replace(
        lower(replace(regexp_replace(trim(text), '([a-z])([A-Z])', '\1_\2', 'g'), ' ', '_')), '^type_', ''
    ) end
);
