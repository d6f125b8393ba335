"""Names one person's page. An id may hold anything, and a file's name may not."""

import hashlib
import re


def page_file_name(user_id: str) -> str:
    """It begins like the id, and differs for every id, also where case does not count."""
    plain = re.sub(r"[^A-Za-z0-9]", "_", user_id)[:40]
    return f"{plain}-{hashlib.sha256(user_id.encode()).hexdigest()[:12]}.html"
