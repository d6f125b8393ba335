"""The project's own Dagster UI, which `whenwhere ui` serves."""
