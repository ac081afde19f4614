"""Calls through the stand-ins, as the old packages' own wrappers make them. See calls.py."""

import D3D
import DCN
import dcn_v2
import DCNv3
import knn_cuda
import MultiScaleDeformableAttention
import pointnet2_batch_cuda
import pointnet2_stack_cuda
import pointops
import pointops_cuda
import pytorch3d.ops
import shift_cuda
import torch
import torch_cluster
import torch_scatter
from pointnet2_ops import pointnet2_modules, pointnet2_utils

from sureops.compat import _deform_conv_in_place
from sureops.compat.stand_ins import maskrcnn_benchmark, mmcv_ext
from sureops.compat.stand_ins.pyg_lib import ops as pyg_lib_ops
from tests.export import calls
from tests.export.calls import Group, grid


def arrays(draw, n):
    """The old kernels take no empty cloud."""
    parts = 2 + n % 3
    ptr, new_ptr = (torch.tensor(draw.ptr(size, parts, least=2)) for size in (n + 9, n // 2 + 8))
    return {
        "xyz": grid(draw, 0, 1, 0.25, n + 9, 3),
        "new_xyz": grid(draw, 0, 1, 0.25, n // 2 + 8, 3),
        "ends": ptr[1:].int(),
        "new_ends": new_ptr[1:].int(),
        "sizes": ptr.diff().int(),
        "new_sizes": new_ptr.diff().int(),
        "dense": grid(draw, 0, 1, 0.25, parts, n + 4, 3),
        "dense_sizes": draw.index(n + 4, parts) + 1,
        **calls.maps(draw, n + 1),
        **calls.boxes(draw, n + 1),
    }


def filling(kernel, shape, dtype=torch.float32):
    """Give `kernel` a new tensor to fill, inside an autograd.Function, as the old wrappers do."""

    class Wrapper(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *tensors):
            out = torch.zeros(shape(*tensors), dtype=dtype)
            kernel(*tensors, out)
            return out

    return Wrapper.apply


def new_modules():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        modules = (
            pointnet2_modules.PointnetSAModule([0, 4], 3, 0.5, 4, bn=False),
            pointnet2_modules.PointnetFPModule([4, 2], bn=False),
        )
    return [module.eval().requires_grad_(False) for module in modules]


ABSTRACTION, PROPAGATION = new_modules()


def pointnet2(t):
    centres, features = ABSTRACTION(t.dense, None)
    return PROPAGATION(t.dense, centres, None, features)


def batch_kernels(t):
    sample = filling(
        lambda x, out: pointnet2_batch_cuda.farthest_point_sampling_wrapper(
            x.size(0), x.size(1), x.size(1) // 2, x, None, out
        ),
        lambda x: (x.size(0), x.size(1) // 2),
        torch.int32,
    )
    gather = filling(
        lambda x, idx, out: pointnet2_batch_cuda.gather_points_wrapper(
            *x.shape, idx.size(1), x, idx, out
        ),
        lambda x, idx: (*x.shape[:2], idx.size(1)),
    )
    return gather(t.dense.transpose(1, 2), sample(t.dense))


def stack_kernels(t):
    b, m, module = t.sizes.size(0), t.new_xyz.size(0), pointnet2_stack_cuda
    idx, samples = torch.zeros(m, 3, dtype=torch.int32), torch.zeros(m, dtype=torch.int32)
    grouped = torch.zeros(m, 3, 3)
    module.ball_query_wrapper(b, m, 0.3, 3, t.new_xyz, t.new_sizes, t.xyz, t.sizes, idx)
    module.group_points_wrapper(b, m, 3, 3, t.xyz, t.sizes, idx.clamp(min=0), t.new_sizes, grouped)
    module.stack_farthest_point_sampling_wrapper(t.xyz, None, t.sizes, samples, t.new_sizes)
    return idx, grouped, samples


def mmcv_stacked_grouping(t):
    m, idx = t.new_xyz.size(0), (t.new_xyz * 4).int()  # Some lie past the end of their cloud.
    out, sizes = torch.zeros(m, 3, 3), (t.sizes.size(0), 3, m, 3)
    mmcv_ext.stack_group_points_forward(t.xyz, t.sizes, idx, t.new_sizes, out, *sizes)
    return out


def first_pointops(t):
    m = t.new_xyz.size(0)
    idx, dist2, grouped = torch.zeros(m, 4).int(), torch.zeros(m, 4), torch.zeros(m, 4, 3)
    samples, mixed = torch.zeros(m).int(), torch.zeros(m, 3)
    pointops_cuda.knnquery_cuda(m, 4, t.xyz, t.new_xyz, t.ends, t.new_ends, idx, dist2)
    pointops_cuda.grouping_forward_cuda(m, 4, 3, t.xyz, idx, grouped)
    pointops_cuda.interpolation_forward_cuda(m, 3, 4, t.xyz, idx, dist2.clamp(max=1), mixed)
    b = t.ends.size(0)
    pointops_cuda.furthestsampling_cuda(b, 0, t.xyz, t.ends, t.new_ends, None, samples)
    return idx, dist2, grouped, mixed, samples


GEOMETRY = (3, 2, 2, 1, 1, 0, 1, 2, 2, 2)  # Kernel, stride, padding, dilation, and both groups.

modulated_in_place = filling(
    lambda x, weight, offset, mask, out: _deform_conv_in_place.modulated_deform_conv_forward(
        *(x, weight, None, None, offset, mask, out, None, *weight.shape[2:], *GEOMETRY[2:], False)
    ),
    lambda x, weight, offset, mask: (x.size(0), weight.size(0), *offset.shape[2:]),
)


def clouds(t):
    return t.xyz, t.ends, t.new_xyz, t.new_ends


STAND_INS = Group(
    arrays,
    {
        "pointnet2_ops": pointnet2,
        "pointnet2_batch_cuda": batch_kernels,
        "pointops group": lambda t: pointops.knn_query_and_group(
            t.xyz, *clouds(t), nsample=4, with_xyz=True
        ),
        "modulated_deform_conv_forward": lambda t: modulated_in_place(
            t.image, t.weight, t.offset, t.mask
        ),
    },
    {
        "pointnet2_stack_cuda": stack_kernels,
        "mmcv stacked grouping": mmcv_stacked_grouping,
        "pointops_cuda": first_pointops,
        "pointnet2_ops GroupAll": lambda t: pointnet2_utils.GroupAll()(t.dense, None),
        "pointops sample": lambda t: pointops.farthest_point_sampling(t.xyz, t.ends, t.new_ends),
        "pointops ball": lambda t: pointops.ball_query(3, 0.6, 0.0, *clouds(t)),
        "pointops dilated": lambda t: pointops.query_and_group(
            3, t.xyz, t.new_xyz, t.xyz, None, t.ends, t.new_ends, 1
        ),
        "pointops batch": lambda t: pointops.batch2offset(pointops.offset2batch(t.ends)),
        "pytorch3d knn": lambda t: tuple(
            pytorch3d.ops.knn_points(t.dense, t.dense, None, t.dense_sizes, K=3, return_nn=True)
        ),
        "pytorch3d ball": lambda t: tuple(
            pytorch3d.ops.ball_query(t.dense, t.dense, K=3, radius=0.5)
        ),
        "pytorch3d sample": lambda t: pytorch3d.ops.sample_farthest_points(
            t.dense, t.dense_sizes, t.dense.size(1) // 2
        ),
        "knn_cuda": lambda t: knn_cuda.KNN(2)(t.dense.transpose(1, 2), t.dense.transpose(1, 2)),
        "torch_scatter": lambda t: torch_scatter.scatter_max(t.scores, t.classes.abs() % 7),
        "torch_cluster": lambda t: torch_cluster.radius(t.xyz, t.new_xyz, 0.3),
        "pyg_lib": lambda t: pyg_lib_ops.fps(t.xyz, pointops_ptr(t), 0.5, False),
        "dcn_v2": lambda t: dcn_v2.dcn_v2_conv(
            t.image[:, :2],
            t.offset,
            t.mask,
            t.weight,
            t.weight[:, 0, 0, 0],
            (2, 1),
            (1, 0),
            (1, 2),
            2,
        ),
        "DCN": lambda t: DCN.deform_conv_forward(t.image, t.weight, None, t.offset, *GEOMETRY, 1),
        "D3D": lambda t: D3D.deform_conv_forward(
            *(t.volume, t.weight[:, :, :2, None], None, t.offset_3d),
            *(2, 1, 2, 1, 1, 1, 0, 0, 0, 1, 1, 1, 1, 1, 1),
        ),
        "DCNv3": lambda t: DCNv3.dcnv3_forward(
            t.image.permute(0, 2, 3, 1), t.taps, t.tap_mask, 3, 3, 1, 2, 1, 1, 1, 1, 2, 2, 1.0, 64
        ),
        "MultiScaleDeformableAttention": lambda t: (
            MultiScaleDeformableAttention.ms_deform_attn_forward(*calls.attention_arguments(t), 64)
        ),
        "shift_cuda": lambda t: shift_cuda.forward(t.image, t.moves[0], t.moves[1], 1),
        "maskrcnn_benchmark nms": lambda t: maskrcnn_benchmark.nms(t.boxes, t.scores, 0.5),
        "maskrcnn_benchmark roi_align": lambda t: maskrcnn_benchmark.roi_align_forward(
            t.feature_map, t.rois, 0.5, 2, 2, 0
        ),
    },
)


def pointops_ptr(t):
    return torch.cat([t.ends.new_zeros(1), t.ends]).long()
