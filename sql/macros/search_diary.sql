-- Section 5.2.4: one row per user with the count, days, minutes and first and last time of a match.
-- With no sensor, value or direction it counts events; otherwise the actions that began in them.
-- With a mode, only the legs of that mode count.
-- With a town or a country, its stays count, and the trips within it if the question is about more than stays.
-- A parameter hides a column of its name, so such columns are qualified.
create or replace macro search_diary(
    user_id := null, place := null, state := null, sensor := null, value := null, direction := null,
    first_date := null, last_date := null, hours := null, full_scan := false,
    origin := null, destination := null, mode := null, town := null, country := null
) as table
with question as not materialized (
    select
        case
            when typeof(value) like '%[]' then try_cast(value as varchar[])
            when value is not null then [value::varchar]
        end.list_transform(lambda text: lower(text)) as wanted_values,
        coalesce(sensor::varchar, value::varchar, direction::varchar) is not null as is_about_actions,
        coalesce(first_date::date, '0001-01-01') as from_date,
        coalesce(last_date::date, '9999-01-01') as to_date,
        regexp_extract_all(coalesce(hours, '0-24'), '^\s*(\d+)(?::([0-5]\d))?\s*-\s*(\d+)(?::([0-5]\d))?\s*$', 0) as valid_hours,
        string_split(coalesce(hours, '0-24'), '-').list_transform(lambda text:
            try_cast(split_part(text, ':', 1) as double) + coalesce(try_cast(split_part(text, ':', 2) as double), 0) / 60
        ) as clock
),
own_diary as not materialized (from diary as d where user_id is null or d.user_id = user_id::varchar),
place_words as (
    select p.user_id as person, p.place_id, p.home_periods, unnest([lower(p.label), p.role, lower(p.name)]) as word
    from places as p
    where coalesce(origin, destination) is not null and (user_id is null or p.user_id = user_id::varchar)
),
-- A table from before there were towns has no such columns.
located as (
    select p.user_id as person, p.place_id, plain_letters(p.town) as town_word, p.country as country_code
    from (from places union all by name (select null::varchar as town, null::varchar as country limit 0)) as p
    where coalesce(town, country) is not null and (user_id is null or p.user_id = user_id::varchar)
),
area as (
    select person, place_id
    from located
    where (town is null or town_word = plain_letters(town)) and (country is null or country_code = upper(country))
),
in_area as (
    select e.user_id as person, e.event_id
    from events as e, question
    where (e.user_id, coalesce(e.place_id, e.origin_place_id)) in (select (person, place_id) from area)
        and (e.user_id, coalesce(e.place_id, e.destination_place_id)) in (select (person, place_id) from area)
        and (e.state = 'stationary' or is_about_actions or coalesce(state, place, origin, destination, mode) is not null)
),
chosen_legs as (
    select l.user_id as person, l.event_id, l.start_time as leg_start, l.end_time as leg_end
    from legs as l
    where l.mode = lower(mode) and (user_id is null or l.user_id = user_id::varchar)
),
-- A place is "Home" only for the trips of its time as one.
routes as (
    select e.user_id as person, e.event_id
    from events as e
    where coalesce(origin, destination) is not null and e.state = coalesce(lower(state), 'moving')
        and (origin is null or exists (
            from place_words as w
            where w.person = e.user_id and w.place_id = e.origin_place_id and w.word = lower(origin)
                and (w.word != 'home' or list_bool_or([e.local_date between p.first_date and p.last_date for p in w.home_periods]))
        ))
        and (destination is null or exists (
            from place_words as w
            where w.person = e.user_id and w.place_id = e.destination_place_id and w.word = lower(destination)
                and (w.word != 'home' or list_bool_or([e.local_end_time::date between p.first_date and p.last_date for p in w.home_periods]))
        ))
),
chosen as (
    select d.user_id as person, d.event_id, d.cluster_id
    from own_diary as d
    where (place is null or list_contains(d.labels, lower(place))) and (state is null or d.state = lower(state))
        and (coalesce(origin, destination) is null or (d.user_id, d.event_id) in (select (person, event_id) from routes))
        and (coalesce(town, country) is null or (d.user_id, d.event_id) in (select (person, event_id) from in_area))
),
-- Readings of context sensors are not in the index, and count only when their sensor is named.
readings as (
    select a.* from (
        from diary_actions
        where not full_scan
        union all by name
        from scanned_actions() as s
        where case
            when is_context_sensor(lower(sensor)) then true
            else full_scan and not is_context_sensor(s.sensor)
        end
    ) as a
    where coalesce(sensor::varchar, value::varchar, direction::varchar) is not null
        and (user_id is null or a.user_id = user_id::varchar)
        and (sensor is null or a.sensor = lower(sensor))
        and (value is not null or a.sensor != 'app' or not is_system_app(a.value))
),
spans as (
    select d.user_id as person, d.* exclude (user_id)
    from diary_spans(
        from_hour := (select clock[1] from question), to_hour := (select clock[2] from question)
    ) as d, question
    where (user_id is null or d.user_id = user_id::varchar) and span_date between from_date and to_date
),
matches as (
    select person, event_id as item, span_date as day, span_minutes as minutes, span_start as first_time, span_end as last_time
    from spans semi join chosen using (person, event_id), question
    where not is_about_actions and mode is null
    union all
    select person, event_id, span_date, (epoch_us(ended) - epoch_us(began)) / 6e7, began, ended
    from (
        select *, greatest(span_start, leg_start) as began, least(span_end, leg_end) as ended
        from spans semi join chosen using (person, event_id) join chosen_legs using (person, event_id)
    ), question
    where not is_about_actions and ended > began
    union all
    select a.user_id, null, a.local_date, a.duration_minutes, a.time, a.time
    from (select *, epoch(local_time::time) / 3600 as hour from readings) as a
    semi join chosen as c
        on c.person = a.user_id and c.cluster_id is not distinct from a.cluster_id and c.event_id = a.event_id
    cross join question
    where (value is null or list_has_any(wanted_values, [lower(a.value), lower(a.category)]))
        and (direction is null or lower(a.direction) = lower(direction))
        and (mode is null or exists (
            from chosen_legs as l
            where l.person = a.user_id and l.event_id = a.event_id and a.time >= leg_start and a.time < leg_end
        ))
        and a.local_date between from_date and to_date
        and if(clock[1] < clock[2], hour >= clock[1] and hour < clock[2], hour >= clock[1] or hour < clock[2])
),
totals as (
    select
        person,
        count(distinct item) + count(*) filter (item is null) as times,
        count(distinct day) as days,
        sum(minutes) as total_minutes,
        sum(minutes) / (count(distinct item) + count(minutes) filter (item is null)) as mean_minutes,
        min(first_time) as first_time,
        max(last_time) as last_time
    from matches
    group by person
),
-- A person without the label, the sensor, any position or any known mode gets no row, since a zero would be wrong.
periods as (
    select
        f.user_id as person,
        greatest(coalesce(last_date::date, max(local_date)) - coalesce(first_date::date, min(local_date)) + 1, 0) as period_days,
        count(*) filter (local_date between from_date and to_date) as recorded_days
    from daily_features as f, question
    where (user_id is null or f.user_id = user_id::varchar)
        and (place is null or f.user_id in (select d.user_id from own_diary as d where list_contains(d.labels, lower(place))))
        and (origin is null or f.user_id in (select person from place_words where word = lower(origin)))
        and (destination is null or f.user_id in (select person from place_words where word = lower(destination)))
        and (coalesce(town, country) is null or f.user_id in (select person from located where country_code is not null))
        and (mode is null or f.user_id in (select l.user_id from legs as l where l.mode in ('walk', 'cycle', 'road', 'rail', 'air', lower(mode))))
        and (not is_about_actions or f.user_id in (
            select a.user_id from readings as a where sensor is not null or a.sensor in (
                select b.sensor from readings as b, question
                where (value is null or list_has_any(wanted_values, [lower(b.value), lower(b.category)]))
                    and (direction is null or lower(b.direction) = lower(direction))
            )
        ))
    group by all
),
observed as (
    select person, sum(span_minutes * observed_minutes / duration_minutes) as minutes from spans group by person
),
mistake as (
    select case
        when len(valid_hours) = 0 or list_max(clock) > 24 or clock[1] = clock[2]
            then 'Give hours such as 21-24, 22-6 or 8:30-17.'
        when from_date > to_date then 'The period ends before it starts.'
        when lower(state) not in ('moving', 'stationary', 'unknown')
            then 'The state is moving, stationary or unknown.'
        when lower(mode) not in ('walk', 'cycle', 'road', 'rail', 'air', 'unknown')
            then 'The mode is walk, cycle, road, rail, air or unknown.'
        when lower(state) = 'stationary' and coalesce(origin, destination, mode) is not null
            then 'A stay has no origin, destination or mode.'
        when user_id is not null and not exists (from own_diary)
            then 'There is no user ''' || user_id || '''.'
        when place is not null and not exists (from own_diary as d where list_contains(d.labels, lower(place)))
            then 'There is no label ''' || place || '''.'
        when origin is not null and not exists (from place_words where word = lower(origin))
            then 'There is no place ''' || origin || '''.'
        when destination is not null and not exists (from place_words where word = lower(destination))
            then 'There is no place ''' || destination || '''.'
        when town is not null and not exists (from located where town_word = plain_letters(town))
            then 'There is no town ''' || town || ''' among the places.'
        when country is not null and not exists (from located where country_code = upper(country))
            then 'There is no country ''' || country || ''' among the places.'
        when sensor is not null and not exists (from readings) then 'There is no sensor ''' || sensor || '''.'
        when direction is not null and not exists (from readings as a where lower(a.direction) = lower(direction))
            then 'There is no direction ''' || direction || '''.'
        else (
            select 'There is no value ''' || min(word) || '''.'
            from (select unnest(wanted_values) as word from question)
            where word not in (select coalesce(lower(a.value), '') from readings as a)
                and word not in (select coalesce(lower(a.category), '') from readings as a)
        )
    end as message
    from question
)
select * exclude (message) from (
    select
        person as user_id,
        coalesce(times, 0) as count,
        coalesce(days, 0) as days,
        round(if(times is null, 0, total_minutes), 2) as total_minutes,
        round(mean_minutes, 2) as mean_minutes,
        round(coalesce(times, 0) / nullif(recorded_days, 0), 3) as count_per_day,
        first_time,
        last_time,
        period_days,
        recorded_days,
        round(least(coalesce(observed.minutes, 0) / greatest(period_days, 1) / 60
            / (clock[2] - clock[1] + 24 * (clock[2] < clock[1])::int), 1), 3) as observed_share
    from periods left join totals using (person) left join observed using (person), question
    union all by name
    select message from mistake where if(message is null, false, error(message))
)
order by 1
