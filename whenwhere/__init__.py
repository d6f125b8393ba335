"""The whenwhere library: readers, models, metrics and the simulator. It needs no Dagster."""
