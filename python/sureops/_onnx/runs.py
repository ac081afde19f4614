"""Runs of consecutive rows, such as clouds and CSR segments, in each of their spellings."""

from sureops._onnx.graph import Graph, Size, Value


def ptr_of_lengths(lengths: Value) -> Value:
    return lengths.long().append(0).cumsum(0, exclusive=True)


def lengths_of_ptr(ptr: Value) -> Value:
    return ptr.slice(-1, 1) - ptr.slice(-1, 0, -1)


def ptr_of(
    g: Graph, rows: Value, batch: Value | None, ptr: Value | None, runs: Size | None = None
) -> Value:
    """Return the boundaries that `ptr` gives, or else `batch`, or else those of one run."""
    if ptr is not None:
        return ptr.long()
    if batch is None:
        return g.vector([0, rows])
    batch = batch.long()
    zeros = g.full([batch.greatest(-1) + 1 if runs is None else runs], 0)
    return ptr_of_lengths(zeros.scatter(0, batch, g.full([rows], 1), "add"))


def run_of_each_row(g: Graph, ptr: Value, rows: Size) -> Value:
    """Along the last axis. Before the first of N runs it is -1, and after the last it is N."""
    marks = g.full(ptr.resized(-1, rows + 1), 0)
    marks = marks.scatter(ptr.rank - 1, ptr.long().at_most(rows), g.full(ptr.shape, 1), "add")
    return marks.cumsum(-1).slice(-1, 0, -1) - 1


def starts_a_run(ordered: Value) -> Value:
    """Return whether each entry of a vector is the first, or differs from the one before."""
    positions = ordered.graph.arange(ordered.size(0))
    return positions.equals(0) | ~ordered.equals(ordered[positions - 1])
