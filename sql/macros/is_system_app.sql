-- Whether an app comes to the front without being chosen, so that it is no action of the owner's.
-- It knows Android's package names, iOS's bundle ids, and the usual titles of the same programs.
create or replace macro is_system_app(app) as
is_overlay(app) or coalesce(regexp_full_match(lower(app), concat_ws('|',
    -- Launchers
    '.+\.\w*launcher(\d*|ex)', '.+\.launcher\d*\..+', '.+\.trebuchet',
    'com\.(miui|sonyericsson|sonymobile|lge|motorola\.blur)\.home',
    '(\w+ )?launcher\d*', 'one ui home', 'trebuchet', 'quickstep', '(com\.apple\.)?springboard',
    -- The system's own screens: lock screen, calls, settings and set-up
    'settings', '.+\.(keyguard|incallui|setupwizard)', 'com\.android\.(settings|phone|server\..+)',
    'com\.apple\.(preferences|springboard\..+|sleeplockscreen|incallservice|purplebuddy)',
    -- Apps that collect a study's data
    '(com\.aware|org\.beiwe|org\.bewellapp|org\.radarcns|com\.ubiqlog|edu\.mit\.media\.funf)(\..+)?',
    'com\.google\.android\.apps\.paco', 'com\.pacoapp\.paco', 'uk\.ac\.cam\.deviceanalyzer', 'aware', 'beiwe\d*'
)), false)
