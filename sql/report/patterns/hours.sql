-- Each pattern's share of records in each local hour.
select pattern_id, name as hour, weight from pattern_profiles where facet = 'hour' and name is not null order by all
