"""Names one person's page. An id may hold anything, and a file's name may not."""

import hashlib
import re


def page_file_name(user_id: str) -> str:
    """Returns the file name of a user's page: like the id, and unique even if case is ignored."""
    plain = re.sub(r"[^A-Za-z0-9]", "_", user_id)[:40]
    return f"{plain}-{hashlib.sha256(user_id.encode()).hexdigest()[:12]}.html"
