-- Every name that DuckDB takes for a time zone.
select name from pg_timezone_names()
