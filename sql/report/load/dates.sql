-- Every date since one on which any location has a row.
select distinct local_date from location_load where local_date >= $since order by local_date
