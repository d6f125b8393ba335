-- The keys of the lines that are JSON objects.
select unnest(json_keys(text)) as key
from lines
where case when json_valid(text) then json_type(text) = 'OBJECT' end
