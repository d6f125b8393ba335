-- Whether a field is empty. An id such as NA or null is an id.
create macro is_missing(text) as coalesce(trim(text), '') = ''
