"""Sorting an index, and arithmetic on the rows that two indices pick."""
