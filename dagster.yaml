# Read by `dagster dev` in this folder when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
# What a run prints may name people.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
