"""Brings a cloud to the scale that the models expect. A server needs this without PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import sureops
from segmentation.cloud import CloudError

FEWEST_POINTS = 16


def in_spacings(points: NDArray[Any]) -> NDArray[np.float32]:
    """Centre the points, then scale them so that the fourth neighbour is typically 1 away.

    Centring comes first, since float32 cannot hold map coordinates.
    """
    if len(points) < FEWEST_POINTS:
        raise CloudError(f"the cloud has {len(points)} points; at least {FEWEST_POINTS} are needed")
    centred: NDArray[Any] = points - np.median(np.nan_to_num(points), axis=0)
    probes = centred[:: max(1, len(centred) // 2000)]
    probe, neighbour = sureops.knn(centred, probes, 5)[:, 4::5]
    gaps = np.linalg.norm(probes[probe] - centred[neighbour], axis=1)
    spacing = np.quantile(gaps[gaps > 0], 0.5, method="lower") if gaps.any() else 1
    with np.errstate(over="ignore"):  # The model refuses what is infinite.
        return np.asarray(centred / spacing, np.float32)
