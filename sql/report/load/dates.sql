-- Every date between two on which any location has a row.
select distinct local_date from location_load where local_date between $since and $until order by local_date
