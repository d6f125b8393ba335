-- Some fields of the JSON object in each `text`, as text.
with judged as (
    select *, case when json_valid(text) then json_type(text) = 'OBJECT' else false end as is_object
    from lines
)
select
    line,
    case when not is_object then 'is not a JSON object' end as problem,
    case when is_object then json_extract_string(text, $pointers::varchar[]) end as fields
from judged
