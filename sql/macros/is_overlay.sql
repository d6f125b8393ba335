-- Whether a program is drawn over an app or runs behind it, so that the app stays in use.
create or replace macro is_overlay(app) as
coalesce(regexp_full_match(lower(app), concat_ws('|',
    -- Keyboards
    '.+\.(\w*inputmethod|ime)(\..+)?', '.+\.(\w*keyboard|honeyboard|swiftkey|swype)(\..+)?',
    'com\.(baidu\.input\w*|iflytek\.inputmethod|syntellia\.fleksy\..+)', '.*\b(gboard|swiftkey|fleksy|keyboard)\b.*',
    '.+\.(textinput|smartinput\w*|wetype|(floris|heli|open)board|keyman|fcitx5|trime)(\..+)?',
    -- The status bar, panels and dialogs
    'android', 'system', 'android system', 'system ui', '.+\.systemui(\..+)?', 'com\.android\.intentresolver',
    '.+\.(packageinstaller|permissioncontroller|cocktailbarservice|smartcapture)', 'package installer', 'permission controller',
    'com\.google\.android\.(gms|gsf)(\..+)?', 'com\.apple\.(control-?center|\w+(ui|view)service)',
    -- Services
    '(com\.google|android)\.process\..+', 'com\.android\.(providers\..+|bluetooth|nfc|smspush)', 'com\.(broadcom|qualcomm)\..+'
)), false)
