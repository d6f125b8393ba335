-- The pieces of time in which each of a user's stretches is the last to have begun, so that no two overlap.
-- The table has `user_id`, `start_time`, `end_time`, and `turn`, which numbers its rows in order of their starts.
create or replace macro in_front(stretches) as table
with layers as (
    select
        user_id, turn, start_time,
        -- One that the next outlasts never comes back, which keeps the pile low.
        if(lead(end_time) over in_turn >= end_time, least(end_time, lead(start_time) over in_turn), end_time) as until
    from query_table(stretches)
    where end_time > start_time
    window in_turn as (partition by user_id order by turn)
),
bounds as (
    select user_id, bound, row_number() over (order by user_id, bound) as piece, lead(bound) over (order by user_id, bound) as next_bound
    from (select user_id, start_time as bound from layers union select user_id, until from layers)
),
covered as (
    select turn, unnest(range(opening.piece, closing.piece)) as piece
    from layers
    asof join bounds as opening on layers.user_id = opening.user_id and start_time >= opening.bound
    asof join bounds as closing on layers.user_id = closing.user_id and until >= closing.bound
)
select user_id, turn, bound as start_time, next_bound as end_time
from (select piece, max(turn) as turn from covered group by piece) join bounds using (piece)
