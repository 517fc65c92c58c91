"""A workspace as YAML: `cortex apply` and `cortex export`."""
