-- Fails, with the cause, if the format is not one that strptime knows.
select try_strptime('', $time_format) as nothing
