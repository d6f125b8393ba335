-- The lines of a day's file that list a background process. UbiqLog lists all that Android ranks with the foreground.
-- A person opens one app at a time, so what begins with others, more often than alone, was not opened.
with records as (
    select *, coalesce(second > max(end_second) over earlier + 1, true) as is_new
    from applications
    where not is_system_app(value)
    window earlier as (partition by value order by second, line rows between unbounded preceding and 1 preceding)
),
-- The app cuts a long run into records of five minutes.
runs as (select *, max(second) filter (is_new) over (partition by value order by second) as began from records),
starts as (select value, began, count(*) over (partition by began) > 1 as is_shared from (select distinct value, began from runs)),
unchosen as (from starts qualify is_shared and avg(is_shared::int) over (partition by value) > 0.5)
select line from runs semi join unchosen using (value, began)
