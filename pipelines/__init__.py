"""The command line, and the Dagster definitions, job and schedule."""
