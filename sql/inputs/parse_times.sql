-- Texts read with the user's own strptime format. One with %z gives instants.
select try_strptime(text, $time_format) as clock
from texts
