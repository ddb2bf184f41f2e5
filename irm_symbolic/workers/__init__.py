"""Running many small jobs on the local cores or on a cluster."""
