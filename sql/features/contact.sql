-- Calls, messages and devices nearby. Each counts in the span in which it began.
create macro tally(is_of_kind, number, length) as if(bool_or(is_of_kind), {
    times: count(*) filter (is_of_kind),
    people: nullif(len(list_distinct(list(number) filter (is_of_kind))), 0),
    minutes: round(sum(length) filter (is_of_kind), 3)
}, null);

create macro no_tally(zero) as {times: zero, people: zero, minutes: zero};

create table contact as
with exchanges as (
    select
        user_id, time, sensor, value,
        case
            when lower(direction) in ('incoming', 'in', 'received') then 'incoming'
            when lower(direction) in ('outgoing', 'out', 'sent') then 'outgoing'
            when lower(direction) in ('missed', 'rejected') then 'missed'
        end as way,
        if(way = 'missed', 0, minutes_between(time, end_time)) as minutes
    from lifelog_actions
    where sensor in ('call', 'sms') and coalesce(lower(direction), '') not in ('voicemail', 'blocked')
),
-- A log that never gives a direction cannot say that there was no incoming call.
directed as (
    select
        user_id,
        max(0) filter (sensor = 'call' and way is not null) as call_ways,
        max(0) filter (sensor = 'sms' and way is not null) as message_ways
    from exchanges
    group by user_id
),
counted as (
    select
        span_id,
        count(distinct value) as contacts,
        tally(sensor = 'call', value, minutes) as any_call,
        tally(sensor = 'call' and way = 'incoming', value, minutes) as call_in,
        tally(sensor = 'call' and way = 'outgoing', value, minutes) as call_out,
        tally(sensor = 'call' and way = 'missed', value, minutes) as call_missed,
        tally(sensor = 'sms', value, minutes) as any_message,
        tally(sensor = 'sms' and way = 'incoming', value, minutes) as message_in,
        tally(sensor = 'sms' and way = 'outgoing', value, minutes) as message_out
    from in_spans('exchanges')
    group by span_id
),
scans as (select user_id, time, value from lifelog_actions where sensor = 'bluetooth'),
-- Loggers write nothing for an empty scan, so silence cannot be told from Bluetooth being off.
nearby as (
    select span_id, count(distinct value) as nearby_devices
    from (select distinct cell, value from in_cells('scans')) join span_cells using (cell)
    group by span_id
),
known as (
    select
        *,
        if(any_call is null, none_of('call', listening), 0) as no_calls,
        if(any_message is null, none_of('sms', listening), 0) as no_messages,
        no_tally(no_calls + call_ways) as no_call,
        no_tally(no_messages + message_ways) as no_message
    from observation left join counted using (span_id) left join directed using (user_id)
)
select
    span_id,
    coalesce(any_call.times, no_calls) as calls,
    (coalesce(any_call, no_tally(no_calls))).minutes as call_minutes,
    coalesce(any_message.times, no_messages) as messages,
    in_doubt(calls, 'call', running_sensors) as calls_in_doubt,
    in_doubt(messages, 'sms', running_sensors) as messages_in_doubt,
    if(contacts is null, coalesce(no_calls, no_messages), nullif(contacts, 0)) as contacts,
    nearby_devices,
    (coalesce(call_in, no_call)).times as incoming_calls,
    (coalesce(call_in, no_call)).people as incoming_call_contacts,
    (coalesce(call_in, no_call)).minutes as incoming_call_minutes,
    (coalesce(call_out, no_call)).times as outgoing_calls,
    (coalesce(call_out, no_call)).people as outgoing_call_contacts,
    (coalesce(call_out, no_call)).minutes as outgoing_call_minutes,
    (coalesce(call_missed, no_call)).times as missed_calls,
    (coalesce(call_missed, no_call)).people as missed_call_contacts,
    (coalesce(message_in, no_message)).times as incoming_messages,
    (coalesce(message_in, no_message)).people as incoming_message_contacts,
    (coalesce(message_out, no_message)).times as outgoing_messages,
    (coalesce(message_out, no_message)).people as outgoing_message_contacts
from known left join nearby using (span_id)
