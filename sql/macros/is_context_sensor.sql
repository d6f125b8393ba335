-- Whether a sensor says where the phone was. Any other sensor says what its owner did.
create or replace macro is_context_sensor(sensor) as
sensor in ('location', 'wifi', 'cell', 'bluetooth', 'place', 'trip')
