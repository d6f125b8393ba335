-- Whether an optional number was left out, in one of the ways that tools write that.
create macro is_absent_number(text) as
    is_missing(text) or lower(trim(text)) in ('na', 'n/a', 'nan', 'null', 'none')
