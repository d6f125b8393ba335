"""The files that programs leave among the logs, and that are passed over without a message."""

import re

_FOLDERS = (
    # Hadoop, Spark and Delta. The first holds the parts of a job that has not finished.
    r"_temporary|_delta_log|_spark_metadata|_symlink_format_manifest",
    r"__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information|lost\+found",
    r"whenwhere\.releases",
)
_FILES = (
    r"_(SUCCESS|FAILURE|DONE|READY|MANIFEST|metadata|common_metadata|(committed|started)_\w+)",
    r".*(_\$folder\$|\.(crc|md5|sha1|sha256|done|_COPYING_)|:Zone\.Identifier)",
    r"(eh)?thumbs\.db|desktop\.ini|Icon\r|~\$.*",
    r"whenwhere\.(toml|duckdb|forgotten)",
)
_FOLDER, _FILE = (re.compile("|".join(names), re.I) for names in (_FOLDERS, _FILES))


def is_litter(name: str) -> bool:
    """Returns whether a path is a marker, a checksum, a system's cache or a project's own file."""
    *folders, file = name.split("/")
    return bool(_FILE.fullmatch(file)) or any(map(_FOLDER.fullmatch, folders))
