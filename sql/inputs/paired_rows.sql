-- Pairs each gone or overwritten file with the files that came no earlier, and gives the rows of
-- both for the writers that they share, from the first to the last date that they share.
-- A row `is_copy` if the other file has the same row. A new row `may_replace` if it is no copy, and
-- no file had it when the old file came: a parallel feed that is sent again replaces nothing.
-- `rows_together` counts the writer's rows at that instant in all the gone files that came with the
-- old one, such as parallel feeds, set aside or not. It is null if the two files have one name.
with file_days as (
    from (select distinct file_id, writer, local_date from staged)
    join files using (file_id)
),
shared as (
    select
        old.file_id as old_id, new.file_id as new_id, old.arrival as old_arrival, writer,
        old.name = new.name as is_same_name,
        min(local_date) as first_date, max(local_date) as last_date
    from file_days as old
    join file_days as new using (writer, local_date)
    where not old.is_present and (old.is_changed or new.is_changed)
        and (old.arrival < new.arrival or (old.arrival = new.arrival and new.is_present))
        and not list_contains(old.restored_from, new.content_key)
    group by all
),
-- Equal rows of one file are numbered, so that each is the copy of at most one other.
numbered as (
    select *, row_number() over (partition by file_id, content order by row) as occurrence
    from staged
),
paired as (
    select
        old_id, new_id, old_arrival, is_same_name, writer, time, local_date, row, content, is_old,
        count(*) over (partition by old_id, new_id, content, occurrence) > 1 as is_copy
    from (
        select *, old_id as file_id, true as is_old from shared
        union all
        select *, new_id, false from shared
    )
    join numbered using (file_id, writer)
    where local_date between first_date and last_date
),
together as (
    select arrival as old_arrival, writer, time, count(distinct (content, occurrence)) as rows
    from numbered
    join periods using (file_id)
    where file_id not in (select file_id from files where is_present)
    group by all
),
standing as (
    select distinct content, arrival, replacement from staged join periods using (file_id)
)
select
    old_id, new_id, writer, time, local_date, row, content, is_old, is_copy,
    case when not is_same_name then together.rows end as rows_together,
    not is_old and not is_copy and not exists (
        from standing
        where standing.content = paired.content
            and arrival <= old_arrival and coalesce(replacement > old_arrival, true)
    ) as may_replace
from paired
left join together using (old_arrival, writer, time)
