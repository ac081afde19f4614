"""Benchmarks: each workload beside whichever rivals are installed. Run with `make bench`."""
