-- The days on which a user has a reading or a known state.
select user_id, local_date from lifelog_actions
union
select user_id, span_date from diary_spans() where state != 'unknown'
order by all
