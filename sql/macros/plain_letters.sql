-- A name in lower case and without accents, as a keyboard of another country would spell it.
create or replace macro plain_letters(name) as
replace(translate(strip_accents(lower(name)), 'łøıđ', 'loid'), 'ß', 'ss')
