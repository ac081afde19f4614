"""include/sureops/sampling.h, as a Loop that takes one point of every cloud in each step."""

from collections.abc import Sequence

import torch

from sureops._onnx.graph import Graph, Operand, Size, Value, compute_type, distance_type, index_type
from sureops._onnx.registry import translates
from sureops._onnx.runs import lengths_of_ptr, ptr_of, ptr_of_lengths


def _sample(
    g: Graph,
    rows: Value,
    starts: Value,
    lengths: Value,
    count: Value,
    draws: Value | None,
    skip_origin: bool = False,
) -> Value:
    """Return (B, count) positions in the clouds rows[starts[b]:][:lengths[b]]."""
    rows = rows.unsqueeze(1) if rows.rank == 1 else rows.flatten(1)
    rows = rows.to(distance_type(rows))

    # The clouds are padded to one length. One more, which is empty, keeps every axis above 0.
    starts, lengths = starts.append(0).unsqueeze(1), lengths.append(0).unsqueeze(1)
    positions = g.arange(lengths.greatest(1))[None]
    is_open = positions < lengths
    points = rows.append(0).permute(1, 0).select(1, is_open.where(starts + positions, -1))
    clouds = (starts.size(0) - 1).at_least(1)
    points, is_open = points.slice(1, 0, clouds), is_open.slice(0, 0, clouds)

    first = g.full([clouds, 1], 0)
    if skip_origin:
        is_open &= (points * points).sum(0) > 1e-3
    elif draws is not None:
        drawn = (draws.append(0).unsqueeze(1) * lengths).long()
        first = drawn.at_most(lengths - 1).at_least(0).slice(0, 0, clouds)
    one_point: list[Size] = [points.size(0), clouds, 1]

    def step(_: Value, taken: Value, least: Value) -> tuple[Value, Value, Value]:
        differences = points - points.gather(2, taken.expand(one_point))
        least = least.at_most((differences * differences).sum(0))
        return least.argmax(1), least, taken

    # A point that may not be taken has the distance -1, which no other can fall below.
    (samples,) = g.loop(count, [first, is_open.where(g.value(torch.inf, rows.dtype), -1)], step)
    return samples.select(2, 0).permute(1, 0).slice(0, 0, starts.size(0) - 1).slice(1, 0, count)


def _one_list(g: Graph, src: Value, ptr: Value, counts: Value, draws: Value | None) -> Value:
    starts, longest = ptr.slice(0, 0, -1), counts.greatest(0)
    samples = _sample(g, src, starts, lengths_of_ptr(ptr), longest, draws) + starts.unsqueeze(1)
    is_wanted = g.arange(longest)[None] < counts.expand(starts.shape).unsqueeze(1)
    return samples.flatten()[is_wanted.flatten().nonzero()]


@translates("_fps")
def fps(
    g: Graph,
    src: Value,
    batch: Value | None,
    ptr: Value | None,
    batch_size: Size | None,
    ratio: Operand,
    ratios: Value | None,
    draws: Value | None,
) -> Value:
    ptr = ptr_of(g, src.size(0), batch, ptr, batch_size)
    lengths = lengths_of_ptr(ptr)
    shares = lengths.to(torch.float32) * (ratio if ratios is None else ratios.flatten())
    return _one_list(g, src, ptr, shares.apply("Ceil").long().at_most(lengths), draws)


@translates("_fps_by_count")
def fps_by_count(
    g: Graph,
    src: Value,
    ptr: Value | None,
    count: Sequence[Size],
    counts: Value | None,
    draws: Value | None,
    as_int32: bool,
) -> Value:
    counts = g.vector(count) if counts is None else counts.flatten().long()
    samples = _one_list(g, src, ptr_of(g, src.size(0), None, ptr), counts, draws)
    return samples.to(index_type(as_int32))


@translates("_fps_points")
def fps_points(
    g: Graph,
    points: Value,
    lengths: Value | None,
    count: Sequence[Size],
    draws: Value | None,
    repeat: bool,
    skip_origin: bool,
    batch_wide: bool,
    int32: bool,
) -> Value:
    lengths = g.full([points.size(0)], points.size(1)) if lengths is None else lengths.long()
    if points.rank == 3:
        rows, starts = points.flatten(0, 1), g.arange(points.size(0)) * points.size(1)
    else:
        rows, starts = points, ptr_of_lengths(lengths).slice(0, 0, -1)
    counts = g.vector(count)
    longest = counts.greatest(0)
    samples = _sample(g, rows, starts, lengths, longest, draws, skip_origin)
    if batch_wide:
        samples += starts.unsqueeze(1)
    filled = counts if repeat else counts.at_most(lengths)
    is_wanted = g.arange(longest)[None] < filled.unsqueeze(1)
    return is_wanted.where(samples, -1).to(index_type(int32))


@translates("_fps_distances")
def fps_distances(g: Graph, distances: Value, count: Size, int32: bool) -> Value:
    clouds, points = distances.size(0), distances.size(1)
    # One more cloud keeps that axis above 0. It reads the row that is appended.
    rows = distances.flatten(0, 1).to(compute_type(distances)).append(0)
    starts = (g.arange(clouds + 1) * points).unsqueeze(1)

    def step(_: Value, taken: Value, least: Value) -> tuple[Value, Value, Value]:
        row = rows[(starts + taken).flatten()]
        least = (row < least).where(row, least)
        return least.argmax(1), least, taken

    state = [g.full([clouds + 1, 1], 0), g.full([clouds + 1, points], torch.inf, rows.dtype)]
    (samples,) = g.loop(g.value(count), state, step)
    samples = samples.select(2, 0).permute(1, 0).slice(0, 0, clouds).slice(1, 0, count)
    return samples.to(index_type(int32))


@translates("_one_per_cloud")
def one_per_cloud(g: Graph, batch: Value) -> Value:
    return g.full([batch.long().greatest(-1) + 1], 0, torch.float64)
