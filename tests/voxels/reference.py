"""Voxelisation as a serial loop over a dictionary."""

import numpy as np
import torch


def cells(points, voxel_size, point_range):
    size, (least, greatest) = np.float32(voxel_size), np.float32(point_range).reshape(2, -1)
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.floor((points[:, : len(size)] - least) / size)
    inside = ((found >= 0) & (found < np.floor((greatest - least) / size + 0.5))).all(1)
    return np.where(inside[:, None], found, -1).astype(np.int32)[:, ::-1]


def voxelize(points, voxel_size, point_range, max_points, max_voxels=None, pad_with_mean=False):
    numbers, members, ids = {}, [], []
    for i, cell in enumerate(map(tuple, cells(points, voxel_size, point_range).tolist())):
        if cell[0] >= 0 and cell not in numbers and len(numbers) != max_voxels:
            numbers[cell] = len(numbers)
            members.append([])
        ids.append(numbers.get(cell, -1))
        if cell in numbers and len(members[ids[-1]]) < max_points:
            members[ids[-1]].append(i)
    voxels = np.zeros((len(members), max_points, points.shape[1]), points.dtype)
    for voxel, rows in zip(voxels, members, strict=True):
        voxel[:] = points[rows].mean(0) if pad_with_mean else 0
        voxel[: len(rows)] = points[rows]
    found = np.array(list(numbers), np.int32).reshape(-1, len(voxel_size))
    return voxels, found, np.array([*map(len, members)], np.int32), np.array(ids, np.int64)


def scatter_voxels(features, cells, reduce):
    rows = [tuple(row) for row in cells.tolist()]
    voxels = sorted({row for row in rows if min(row) >= 0})
    numbers = {voxel: i for i, voxel in enumerate(voxels)}
    ids = torch.tensor([numbers.get(row, -1) for row in rows], dtype=torch.int32)
    groups = [features[ids == i] for i in range(len(voxels))]
    reduced = [g.max(0).values if reduce == "max" else getattr(g, reduce)(0) for g in groups]
    return (
        torch.stack(reduced) if groups else features[:0],
        cells.new_tensor(voxels).view(-1, cells.shape[1]),
        ids,
        ids.new_tensor([len(group) for group in groups]),
    )
