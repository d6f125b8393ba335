# For `dagster dev -w workspace.yaml`, on the project folder in WHENWHERE_PROJECT.
load_from:
  - python_module:
      module_name: whenwhere.pipelines.definitions
      location_name: whenwhere
