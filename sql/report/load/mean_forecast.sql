-- The forecast of the average location.
select local_time, avg(columns('^(uses|bytes|users)')) from load_forecast group by local_time
