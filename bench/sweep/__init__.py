"""A search for cliffs: many shapes, dtypes and kinds of data, each timed beside its rivals.

Each module here is one family, and is found by its name. It defines `WORKLOADS`, a list of
`bench.harness.Workload` without targets. A call should take from 0.1 to 20 ms.
"""
