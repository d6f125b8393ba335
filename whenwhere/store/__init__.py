"""All that a project stores. Nothing outside this package knows where a file lies."""
