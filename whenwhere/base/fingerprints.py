"""A short name for a value, which changes when the value does."""

import hashlib

import pydantic_core


def digest(value: object) -> str:
    """Returns a hash, in 24 hex digits, of anything that Pydantic can write as JSON."""
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()[:24]
