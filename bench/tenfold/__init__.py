"""Operators at their usual size and at ten times the work, with the large result checked.

Each module lists `TRIALS`. The data grows within one cloud, image or graph where it can, since
a larger batch would show little.
"""
