"""One module per family, each with a list WORKLOADS."""
