"""Benchmarks on a GPU. Each module has the WORKLOADS of one family."""
