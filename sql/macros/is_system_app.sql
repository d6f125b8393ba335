-- Whether an app comes to the front without being chosen, so that it is no action of the owner's.
-- It knows Android's package names, iOS's bundle ids, and the usual titles of the same programs.
create or replace macro is_system_app(app) as
coalesce(regexp_full_match(lower(app), concat_ws('|',
    -- Launchers
    '.+\.\w*launcher(\d*|ex)', '.+\.launcher\d*\..+', '.+\.trebuchet',
    'com\.(miui|sonyericsson|sonymobile|lge|motorola\.blur)\.home',
    '(\w+ )?launcher\d*', 'one ui home', 'trebuchet', 'quickstep', '(com\.apple\.)?springboard',
    -- The system's own screens: status bar, lock screen, settings and dialogs
    'android', 'system', 'android system', 'system ui', 'settings', '.+\.systemui(\..+)?', '.+\.keyguard',
    'com\.android\.(settings|phone|server\..+|providers\..+|intentresolver)', '.+\.incallui',
    'com\.google\.android\.(gms|gsf)(\..+)?', 'com\.google\.process\..+',
    'com\.apple\.(preferences|springboard\..+|control-?center|sleeplockscreen|incallservice|\w+(ui|view)service)',
    -- Keyboards
    '.+\.inputmethod(\..+)?', '.+\.(\w*keyboard|honeyboard|swiftkey)', 'gboard', '(samsung|android|swiftkey) keyboard',
    -- Installers and set-up
    '.+\.(packageinstaller|permissioncontroller|setupwizard)', 'package installer', 'com\.apple\.purplebuddy',
    -- Apps that collect a study's data
    '(com\.aware|org\.beiwe|org\.bewellapp|org\.radarcns|com\.ubiqlog|edu\.mit\.media\.funf)(\..+)?',
    'com\.google\.android\.apps\.paco', 'com\.pacoapp\.paco', 'uk\.ac\.cam\.deviceanalyzer', 'aware', 'beiwe\d*'
)), false)
