"""The build engine: what each table is made from, what is stale, and building it."""
