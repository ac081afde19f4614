"""Sums of sparse tensors with different voxels."""

import torch

from sureops._errors import refusal
from sureops._ops.sparse_conv.layer import check_voxels
from sureops._ops.sparse_conv.links import Window, are_equal
from sureops._ops.sparse_conv.operators import sparse_pool

from ..core import SparseConvTensor

__all__ = ["sparse_add", "sparse_add_hash_based"]


def _settings(x: SparseConvTensor) -> dict[str, object]:
    check_voxels("sparse_add", x, SparseConvTensor)
    x._check_rows("sparse_add")
    return {
        "spatial_shape": list(x.spatial_shape),
        "batch_size": x.batch_size,
        "channels": x.features.shape[1],
        "dtype": x.features.dtype,
        "device": x.features.device,
        "columns of indices": x.indices.shape[1],
    }


def sparse_add(*tensors: SparseConvTensor) -> SparseConvTensor:
    """Return the sorted union of the voxels, with summed features."""
    if not tensors:
        raise refusal("sparse_add", "it needs at least one tensor")
    first, *others = map(_settings, tensors)
    for i, other in enumerate(others, 1):
        for name, value in other.items():
            if value != first[name]:
                raise refusal(
                    "sparse_add", f"tensor {i} has {name} {value}, but tensor 0 has {first[name]}"
                )
    joined = tensors[0]._moved(torch.cat([x.indices for x in tensors]), tensors[0].spatial_shape)
    joined.features = torch.cat([x.features for x in tensors])
    # A window of one cell links each voxel to its place in the union.
    ones, zeros = ((value,) * len(joined.spatial_shape) for value in (1, 0))
    out, links = joined._link("sparse_add", Window("strided", ones, ones, zeros, ones))
    rows = out.indices.shape[0]
    out.features = sparse_pool("sparse_add", joined.features, *links, rows, "sum")
    keys = (x.indice_dict for x in tensors if are_equal(x.indices, out.indices))
    out.indice_dict = next(keys, {})
    return out


sparse_add_hash_based = sparse_add
