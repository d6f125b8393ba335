"""A project's stored tables, as anything that only reads them needs them."""
