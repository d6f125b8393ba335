-- Spans may overlap, so each user's time is cut into cells at all their bounds. A reading finds its
-- cell by a sorted join, and a span is a run of cells: no reading is compared with every span.
create macro minutes_between(earlier, later) as (epoch_us(later) - epoch_us(earlier)) / 6e7;

create table cells as
select
    user_id,
    row_number() over (order by user_id, bound) as cell,
    bound as cell_start,
    lead(bound) over (partition by user_id order by bound) as cell_end
from (
    select user_id, start_time as bound from spans
    union select user_id, end_time from spans
    union select user_id, make_timestamptz(-(2 ** 60)::bigint) from spans
);

-- With plain joins, DuckDB may first pair every cell of a user with every other.
create table span_cells as
select span_id, unnest(range(opening.cell, closing.cell)) as cell
from spans
asof join cells as opening on spans.user_id = opening.user_id and start_time >= opening.cell_start
asof join cells as closing on spans.user_id = closing.user_id and end_time >= closing.cell_start;

-- The rows of a table with `user_id` and `time`, each with its cell.
create macro in_cells(moments) as table
select moment.*, cell
from query_table(moments) as moment
asof join cells on moment.user_id = cells.user_id and moment.time >= cell_start;

-- The same, once for each span that holds them.
create macro in_spans(moments) as table
from in_cells(moments) join span_cells using (cell);

-- The rows of a table with `user_id`, `start_time` and `end_time`, cut into pieces inside each span.
create macro cut_to_spans(stretches) as table
select
    stretch.*,
    span_id,
    least(end_time, cell_end) as piece_end,
    minutes_between(greatest(start_time, cell_start), piece_end) as minutes
from (
    select whole.*, unnest(range(opening.cell, closing.cell + 1)) as cell
    from query_table(stretches) as whole
    asof join cells as opening on whole.user_id = opening.user_id and whole.start_time >= opening.cell_start
    asof join cells as closing on whole.user_id = closing.user_id and whole.end_time > closing.cell_start
    where whole.end_time > whole.start_time
) as stretch
join cells using (cell)
join span_cells using (cell)
