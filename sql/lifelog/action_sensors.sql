-- Those of the given sensors that say what a person did.
select sensor from sensors where not is_context_sensor(sensor)
