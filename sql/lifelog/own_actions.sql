-- Those of the given sensors and apps that say what a person did.
select sensor, app from kinds
where not is_context_sensor(sensor) and ($with_system_apps or not is_system_app(app))
    -- Nobody chose a background process, and each measured number would count as an action of its own.
    and not regexp_full_match(sensor, 'process|battery|steps|calories|light|(resting_)?heart_rate|.+_minutes')
