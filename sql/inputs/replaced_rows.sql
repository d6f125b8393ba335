-- The moments of old files that their paired new files replace.
-- A correction under the same name covers its span on the dates in `overwritten`. Under another
-- name it covers the span of each of its writers. Any new row replaces its very moment.
with sources as (
    select new_rows.file_id as new_id, writer, time, content, list(distinct old_id) as old_ids
    from new_rows
    join old_rows using (writer, time, content)
    join pairs on new_id = new_rows.file_id and old_id = old_rows.file_id
    group by all
),
-- A row that repeats one old file, as after a renaming, says nothing about another.
marked as (
    select new_rows.*, old_ids
    from new_rows
    left join sources
        on sources.new_id = file_id and sources.writer = new_rows.writer
        and sources.time = new_rows.time and sources.content = new_rows.content
),
new_days as (
    select
        file_id, writer, local_date, old_ids,
        min(time) as first_time, max(time) as last_time, count(*) as new_count
    from marked
    group by all
),
paired_days as (
    select
        old_id, new_id, writer, local_date, new_first, new_last,
        min(first_time) as first_time, max(last_time) as last_time, sum(new_count) as new_count
    from new_days
    join pairs on new_id = file_id
    where is_correction and not is_same_name and coalesce(list_contains(old_ids, old_id), true)
    group by all
),
old_days as (
    select file_id as old_id, writer, local_date, count(*) as old_count from old_rows group by all
),
-- A few rows on another date came late, and do not stretch the writer's span.
covered as (
    select
        old_id, writer,
        greatest(min(first_time), any_value(new_first)) as first_time,
        least(max(last_time), any_value(new_last)) as last_time
    from (
        from paired_days
        left join old_days using (old_id, writer, local_date)
        qualify 4 * new_count >= coalesce(old_count, 0)
            or 2 * new_count >= sum(new_count) over (partition by old_id, new_id, writer)
    )
    group by old_id, new_id, writer
)
select file_id, writer, time
from old_rows
semi join overwritten
    on old_id = file_id and time between new_first and new_last
    and local_date between first_date and last_date
union
select file_id, old_rows.writer, time
from old_rows
semi join covered
    on old_id = file_id and covered.writer = old_rows.writer
    and time between first_time and last_time
union
select old_rows.file_id, writer, time
from old_rows
join marked using (writer, time)
semi join pairs on old_id = old_rows.file_id and new_id = marked.file_id
where coalesce(list_contains(old_ids, old_rows.file_id), true)
