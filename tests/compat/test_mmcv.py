"""`mmcv._ext`, called as mmcv's Python calls it: tensors by position, and the rest by keyword."""

from collections import namedtuple

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import sureops.torch as ops
from sureops.compat.stand_ins import mmcv_ext as ext
from tests.regions import reference
from tests.regions.reference import crowded_boxes
from tests.support import refused

pytestmark = pytest.mark.any_isa

# An out-parameter, with the values that it should get, and those that it arrives with.
Out = namedtuple("Out", "expected start", defaults=[0])
# `sizes` names the options that must agree with the tensors.
Call = namedtuple("Call", "name arguments options sizes", defaults=[{}, ""])


def with_gradients(function, *inputs):
    """Return a result, a gradient for it, and those of the inputs."""
    leaves = [tensor.clone().requires_grad_() for tensor in inputs]
    out = function(*leaves)
    grad = torch.randn_like(out)
    return out.detach(), grad, *torch.autograd.grad(out, leaves, grad)


def region_calls(dtype):
    x, nothing = torch.randn(2, 3, 6, 7).to(dtype), torch.zeros(0, dtype=dtype)
    rois = torch.tensor([[1, 2, 0, 14, 8]], dtype=dtype)  # Each bin is 2 x 2 whole pixels.
    bins = {"aligned_height": 2, "aligned_width": 3, "spatial_scale": 0.5}
    align = bins | {"sampling_ratio": 0, "aligned": True}
    out, grad, back = with_gradients(lambda x: functional.avg_pool2d(x[1:, :, :4, 1:], 2), x)
    mean = align | {"pool_mode": 1}
    yield Call("roi_align_forward", (x, rois, Out(out), nothing, nothing), mean, "aligned_width")
    yield Call(
        "roi_align_backward", (grad, rois, nothing, nothing, Out(back)), mean, "aligned_height"
    )

    out, grad, back = with_gradients(lambda x: functional.max_pool2d(x[1:, :, :4, 1:], 2), x)
    winners = functional.max_pool2d(x[1:, :, :4, 1:], 2, return_indices=True)[1]
    y_at, x_at = (winners // 6).to(dtype), (winners % 6 + 1).to(dtype)
    greatest = align | {"pool_mode": 0}
    yield Call("roi_align_forward", (x, rois, Out(out), Out(y_at), Out(x_at)), greatest)
    yield Call("roi_align_backward", (grad, rois, y_at, x_at, Out(back)), greatest)
    rois, argmax = rois - rois.new_tensor([0, 0, 0, 1, 1]), (y_at * 7 + x_at).int()
    pool = {"pooled_height": 2, "pooled_width": 3, "spatial_scale": 0.5}
    yield Call("roi_pool_forward", (x, rois, Out(out), Out(argmax)), pool, "pooled_height")
    yield Call("roi_pool_backward", (grad, rois, argmax, Out(back)), pool, "pooled_width")


def dense_calls(dtype):
    logits, weight = torch.randn(4, 3).to(dtype).requires_grad_(), torch.rand(3).to(dtype)
    for target, given in [([0, 3, -1, 2], None), ([0, 1, 1, 2], weight)]:
        loss = reference.class_focal_loss(logits, torch.tensor(target), 0.3, 1.5, weight=given)
        (slope,) = torch.autograd.grad(loss.sum(), logits)
        inputs = logits, torch.tensor(target), weight[:0] if given is None else given
        for name, result in [("forward", loss.detach()), ("backward", slope)]:
            yield Call(
                f"sigmoid_focal_loss_{name}", (*inputs, Out(result)), {"gamma": 1.5, "alpha": 0.3}
            )

    value, levels = torch.randn(1, 6, 2, 4).to(dtype), (torch.tensor([[2, 3]]), torch.tensor([0]))
    samples = torch.rand(1, 5, 2, 1, 3, 2).to(dtype), torch.rand(1, 5, 2, 1, 3).to(dtype)
    out, grad, *grads = with_gradients(
        lambda v, *s: ops.ms_deform_attn(v, *levels, *s), value, *samples
    )
    assert_close(ext.ms_deform_attn_forward(value, *levels, *samples, im2col_step=64), out)
    yield Call(
        "ms_deform_attn_backward",
        (value, *levels, *samples, grad, *map(Out, grads)),
        {"im2col_step": 64},
    )

    a, b = torch.randn(2, 1, 2, 5, 6).to(dtype)
    window = {"kH": 1, "kW": 3, "patchH": 3, "patchW": 5, "padH": 0, "padW": 1, "dH": 2, "dW": 1}
    window |= {"dilationH": 1, "dilationW": 1, "dilation_patchH": 2, "dilation_patchW": 1}
    settings = {"kernel_size": (1, 3), "patch_size": (3, 5), "padding": (0, 1), "stride": (2, 1)}
    out, grad, *grads = with_gradients(
        lambda a, b: ops.correlation(a, b, **settings, dilation_patch=(2, 1)), a, b
    )
    yield Call("correlation_forward", (a, b, Out(out)), window, "patchH")
    yield Call("correlation_backward", (grad, a, b, *map(Out, grads)), window, "patchW")


def batch_norm_calls(dtype):
    x, (weight, bias) = torch.randn(3, 2, 5).to(dtype), torch.randn(2, 2)
    var, mean = torch.var_mean(x.float(), (0, 2), correction=0)
    yield Call("sync_bn_forward_mean", (x, Out(mean)))
    yield Call("sync_bn_forward_var", (x, mean, Out(var)))
    running = torch.ones(2), torch.ones(2)
    out, grad, grad_x, *grads = with_gradients(
        lambda x, *affine: functional.batch_norm(x, *running, *affine, True, 0.3), x, weight, bias
    )
    norm, std = functional.batch_norm(x.float(), None, None, training=True), (var + 1e-5).sqrt()
    results = Out(running[0], 1), Out(running[1], 1), Out(norm), Out(std), Out(out)
    options = {"eps": 1e-5, "momentum": torch.tensor(0.3), "group_size": 1}
    yield Call("sync_bn_forward_output", (x, mean, var, weight, bias, *results), options)
    yield Call("sync_bn_backward_param", (grad, norm, *map(Out, grads)))
    yield Call("sync_bn_backward_data", (grad, weight, *grads, norm, std, Out(grad_x)))


def convolution_calls(dtype):
    x, weight, nothing = (
        torch.randn(1, 2, 4, 5).to(dtype),
        torch.randn(3, 2, 1, 3).to(dtype),
        torch.zeros(0),
    )
    out, offset = functional.conv2d(x, weight, padding=(0, 1)), x.new_zeros(1, 6, 4, 5)
    options = {
        "kW": 3,
        "kH": 1,
        "dW": 1,
        "dH": 1,
        "padW": 1,
        "padH": 0,
        "dilationW": 1,
        "dilationH": 1,
    }
    options |= {"group": 1, "deformable_group": 1, "im2col_step": 1}
    yield Call(
        "deform_conv_forward", (x, weight, offset, Out(out), nothing, nothing), options, "kW"
    )

    offset, mask = torch.rand(1, 6, 4, 5).to(dtype), torch.rand(1, 3, 4, 5).to(dtype)
    out, grad, *grads = with_gradients(
        lambda x, weight, offset, mask: ops.deform_conv2d(
            x, offset, weight, padding=(0, 1), mask=mask
        ),
        x,
        weight,
        offset,
        mask,
    )
    options = {"kernel_h": 1, "kernel_w": 3, "stride_h": 1, "stride_w": 1, "pad_h": 0, "pad_w": 1}
    options |= {
        "dilation_h": 1,
        "dilation_w": 1,
        "group": 1,
        "deformable_group": 1,
        "with_bias": False,
    }

    def finer(t):  # As in DyHead: twice as large, and only the front counts.
        return functional.pad(t.flatten(1), (0, t.shape[1] * (7 * 10 - 20))).view(1, -1, 7, 10)

    for spread in (torch.clone, finer):
        inputs = x, weight, nothing, nothing, spread(offset), spread(mask)
        yield Call(
            "modulated_deform_conv_forward", (*inputs, Out(out), nothing), options, "kernel_w"
        )
        results = Out(grads[0]), Out(grads[1]), nothing, *(Out(spread(g)) for g in grads[2:])
        yield Call(
            "modulated_deform_conv_backward", (*inputs, nothing, *results, grad), options, "pad_h"
        )

    places = torch.tensor([0, 3, 2]), torch.tensor([0, 4, 1])
    columns = functional.unfold(x, (3, 3), padding=1).unflatten(2, (4, 5))[
        0, :, places[0], places[1]
    ]
    window = {"kernel_h": 3, "kernel_w": 3, "pad_h": 1, "pad_w": 1}
    yield Call("masked_im2col_forward", (x, *places, Out(columns)), window, "kernel_h")
    image = x.new_zeros(1, 18, 4, 5)
    image[0, :, places[0], places[1]] = columns
    sizes = {"height": 4, "width": 5, "channels": 18}
    yield Call(
        "masked_col2im_forward", (columns, *places, Out(image)), sizes, "height width channels"
    )


def box_calls(dtype):
    boxes = crowded_boxes(6, 5)[0].to(dtype)
    ious = reference.box_overlaps(boxes[:2], boxes, base="first", pixels=True)
    yield Call(
        "bbox_overlaps", (boxes[:2], boxes, Out(ious)), {"mode": 1, "aligned": False, "offset": 1}
    )

    def floats(*rows):
        return torch.tensor(rows, dtype=dtype)

    def ints(*rows):
        return torch.tensor(rows, dtype=torch.int32)

    turned = floats([0, 0, 4, 2, 0], [0, 0, 4, 2, torch.pi / 2], [0, 0, 1e-8, 1e-8, 0])
    options = {"mode_flag": 1, "aligned": False}
    yield Call("box_iou_rotated", (turned, turned[:1], Out(floats(1, 0.5, 0))), options)
    solid = floats([0, 0, 1, 4, 2, 2, 0], [0, 0, 2, 4, 2, 2, torch.pi / 2])
    yield Call("iou3d_boxes_overlap_bev_forward", (solid[:1], solid, Out(floats([8, 4]))))
    for name, keep, count in [("nms3d", [0, 1], 2), ("nms3d_normal", [0, 0], 1)]:
        results = Out(torch.tensor(keep)), Out(torch.tensor(count))
        yield Call(f"iou3d_{name}_forward", (solid, *results), {"nms_overlap_thresh": 0.5})

    # On a bottom face, in both boxes, on a top face, on a side, and below both.
    points = floats([0, 0, 1], [0, 0, 2.5], [0, 0, 4], [2, 0, 1.5], [0, 0, 0.5])
    flags = ints([1, 1, 0, 0, 0], [0, 1, 1, 0, 0])
    yield Call("points_in_boxes_cpu_forward", (solid, points, Out(flags)))
    yield Call("points_in_boxes_all_forward", (solid[None], points[None], Out(flags.T[None])))
    yield Call(
        "points_in_boxes_part_forward",
        (solid[None], points[None], Out(ints([0, 0, 1, -1, -1]), -1)),
    )

    features, cell = floats([5], [7], [6], [9], [9]), (2, 1, 1, 1, -1)
    argmax, lists = ints(1, 1).view(cell), ints(2, 0, 1, 2, 1, 2).view(cell)
    results = Out(argmax), Out(lists), Out(floats(7, 7).view(cell))
    yield Call("roiaware_pool3d_forward", (solid, points, features, *results), {"pool_method": 0})
    grads = floats(2, 4).view(cell), Out(floats([1], [3], [2], [0], [0]))
    yield Call("roiaware_pool3d_backward", (lists, argmax, *grads), {"pool_method": 1})
    pooled = torch.cat([points, features], 1)[torch.tensor([[[0, 1, 0], [1, 2, 1]]])]
    inputs = points[None], solid[None], features[None]
    yield Call("roipoint_pool3d_forward", (*inputs, Out(pooled), Out(ints([0, 0]))))


def voxel_calls(dtype):
    points = torch.tensor(
        [[2.5, 0.5, 1.5, 7], [9, 9, 9, 8], [0, 1, 0, 6], [2, 0, 1, 5]], dtype=dtype
    )
    grid = torch.ones(3), torch.tensor([0.0, 0, 0, 4, 2, 2])
    cells = torch.tensor([[1, 0, 2], [-1, -1, -1], [0, 1, 0], [1, 0, 2]], dtype=torch.int32)
    yield Call("dynamic_voxelize_forward", (points, *grid, Out(cells)), {"NDim": 3}, "NDim")
    voxels = functional.pad(points, (0, 0, 0, 1))[torch.tensor([[0, 3], [2, 4], [4, 4]])]
    coors, counts = cells.new_tensor([[1, 0, 2], [0, 1, 0], [0, 0, 0]]), cells.new_tensor([2, 1, 0])
    results = map(Out, (voxels, coors, counts, torch.tensor(2)))
    options = {"max_points": 2, "max_voxels": 3, "NDim": 3, "deterministic": False}
    yield Call(
        "hard_voxelize_forward", (points, *grid, *results), options, "max_points max_voxels NDim"
    )

    reduced, coors, ids, counts = ext.dynamic_point_to_voxel_forward(points, cells, "max")
    assert_close([reduced, coors], [points[[2, 0]], cells[[2, 0]]])
    assert_close([ids, counts], [cells.new_tensor([1, -1, 0, 1]), cells.new_tensor([1, 2])])
    grad = Out(points * torch.tensor([[1], [0], [1], [0]]))
    yield Call(
        "dynamic_point_to_voxel_backward", (grad, reduced, points, reduced, ids, counts, "max")
    )


def point_calls(dtype):
    xyz = functional.pad(torch.tensor([[[0.0], [1], [3], [7]]]), (0, 2)).to(dtype)
    d2, temp = (xyz[..., :1] - xyz[..., :1].mT).square(), xyz.new_zeros(1, 4)

    def ints(*rows):
        return torch.tensor([rows], dtype=torch.int32)

    sizes = {"b": 1, "n": 4, "m": 3}
    for name, given in [("", xyz), ("_with_dist", d2)]:
        yield Call(
            f"furthest_point_sampling{name}_forward",
            (given, temp, Out(ints(0, 3, 2), 9)),
            sizes,
            "b n m",
        )
    centres, sizes = xyz[:, :2] + xyz.new_tensor([[0], [20]]), sizes | {"m": 2}
    ball = sizes | {"min_radius": 3.0, "max_radius": 7.0, "nsample": 3}
    yield Call(
        "ball_query_forward", (centres, xyz, Out(ints([0, 2, 0], [0, 0, 0]))), ball, "b n m nsample"
    )
    found = (
        Out(ints([0, 1, 2, 3, 0], [1, 0, 2, 3, 0]), 9),
        Out(torch.tensor([[[0, 1, 9, 49, 1e10], [0, 1, 4, 36, 1e10]]])),
    )
    yield Call("knn_forward", (xyz, xyz[:, :2], *found), sizes | {"nsample": 5}, "b n m nsample")
    wide = functional.pad(xyz, (4, 0))
    yield Call("knn_forward", (wide, wide[:, :2], *found), sizes | {"nsample": 5})
    dist2 = functional.pad(d2[..., :2].sort().values, (0, 1), value=torch.inf)
    found = Out(dist2, 9), Out(ints([0, 1, 0], *[[1, 0, 0]] * 3), 9)
    yield Call("three_nn_forward", (xyz, xyz[:, :2], *found), sizes, "b n m")

    features, idx = torch.randn(1, 5, 4).to(dtype), ints([3, 0, 3], [1, 0, 2])
    sizes = {"b": 1, "c": 5, "n": 4, "npoints": 2}
    for name, index, options in [
        ("gather", idx[..., 0], sizes),
        ("group", idx, sizes | {"nsample": 3}),
    ]:
        out, grad, back = with_gradients(lambda x, i=index: x[:, :, i[0].long()], features)
        yield Call(
            f"{name}_points_forward", (features, index, Out(out)), options, " ".join(options)
        )
        yield Call(f"{name}_points_backward", (grad, index, Out(back)), options, " ".join(options))
    weight, sizes = (
        torch.rand(1, 2, 3),
        {"b": 1, "c": 5, "m": 4, "n": 2},
    )  # Weights may stay in float32.
    out, grad, back = with_gradients(
        lambda x: (x[:, :, idx[0].long()] * weight).sum(3).to(dtype), features
    )
    yield Call("three_interpolate_forward", (features, idx, weight, Out(out, 9)), sizes, "b c m n")
    yield Call("three_interpolate_backward", (grad, idx, weight, Out(back)), sizes, "b c m n")

    lengths, one_each = ints(1, 3)[0], ints(1, 1)[0]
    ball = {"max_radius": 2.5, "nsample": 3}
    found = Out(ints([-1, 0, 0], [0, 1, 0])[0])
    yield Call(
        "stack_ball_query_forward",
        (xyz[0, [3, 1]], one_each, xyz[0], lengths, found),
        ball,
        "nsample",
    )
    rows, sizes = torch.tensor([[4, 0, 4], [2, 1, 3]]), {"b": 2, "m": 2, "c": 5, "nsample": 3}
    out, grad, back = with_gradients(
        lambda x: functional.pad(x, (0, 0, 0, 1))[rows].mT, features[0].T
    )
    yield Call(
        "stack_group_points_forward",
        (features[0].T, lengths, idx[0], one_each, Out(out)),
        sizes,
        "b m c nsample",
    )
    yield Call(
        "stack_group_points_backward",
        (grad, idx[0], one_each, lengths, Out(back)),
        sizes | {"n": 4},
        "b m c n nsample",
    )

    a, b = xyz[:, :1, :2], xyz[:, 1:3, :2]
    indices = ints(0), ints(0, 0)
    distances = torch.tensor([[1.0]]), torch.tensor([[1.0, 9]])
    yield Call("chamfer_distance_forward", (a, b, *map(Out, (*distances, *indices))))
    grads = Out(torch.tensor([[[-58.0, 0]]])), Out(torch.tensor([[[4.0, 0], [54, 0]]]))
    yield Call("chamfer_distance_backward", (a, b, *indices, *distances, *grads))


KINDS = [
    region_calls,
    dense_calls,
    batch_norm_calls,
    convolution_calls,
    box_calls,
    voxel_calls,
    point_calls,
]


def allocated(call):
    return [torch.full_like(a.expected, a.start) if type(a) is Out else a for a in call.arguments]


@pytest.mark.parametrize("calls", KINDS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_out_parameters_are_filled(calls, dtype):
    tolerance = 1e-2 if dtype == torch.float16 else 1e-5
    for call in calls(dtype):
        arguments = allocated(call)
        getattr(ext, call.name)(*arguments, **call.options)
        for given, out in zip(arguments, call.arguments, strict=True):
            if type(out) is Out:
                assert not given.requires_grad
                assert_close(
                    given,
                    out.expected,
                    rtol=tolerance,
                    atol=tolerance,
                    msg=lambda text, c=call: f"{c.name}: {text}",
                )


def assert_refused_untouched(call, arguments, options):
    tensors = [a for a in arguments if isinstance(a, torch.Tensor)]
    before = [tensor.clone() for tensor in tensors]
    with refused(call.name):
        getattr(ext, call.name)(*arguments, **options)
    assert_close(tensors, before, rtol=0, atol=0)


@pytest.mark.cpu_only
@pytest.mark.parametrize("calls", KINDS)
def test_wrong_out_parameters_and_sizes_are_refused_before_any_write(calls):
    for call in calls(torch.float32):
        for name in call.sizes.split():
            assert_refused_untouched(
                call, allocated(call), call.options | {name: call.options[name] + 1}
            )
        for i in (i for i, argument in enumerate(call.arguments) if type(argument) is Out):
            right = allocated(call)[i]
            other = torch.float64 if right.is_floating_point() else torch.int16
            for wrong in (right.to(other), right[None], None):
                arguments = allocated(call)
                arguments[i] = wrong
                assert_refused_untouched(call, arguments, call.options)


def test_batch_norm_refuses_bad_input_before_any_write():
    (call,) = (c for c in batch_norm_calls(torch.float32) if c.name == "sync_bn_forward_output")
    for name in call.options:
        assert_refused_untouched(call, allocated(call), call.options | {name: None})
    input, *others, output = allocated(call)
    assert_refused_untouched(call, [input.int(), *others, output.int()], call.options)


def test_results_are_delivered_while_a_mode_watches():
    call = next(region_calls(torch.float32))
    arguments = allocated(call)
    with FlopCounterMode(display=False):
        ext.roi_align_forward(*arguments, **call.options)
    assert_close(arguments[2], call.arguments[2].expected)
    arguments[2] = arguments[2].double()
    with FlopCounterMode(display=False):
        assert_refused_untouched(call, arguments, call.options)


def test_suppression():
    boxes, scores = crowded_boxes(60)
    boxes[:, 2:] += 2  # None is empty.
    assert ext.nms(boxes, scores, iou_threshold=0.3, offset=1).tolist() == reference.pixel_nms(
        boxes, scores, 0.3
    )
    assert ext.nms(boxes, scores, iou_threshold=0.3, offset=0).equal(ops.nms(boxes, scores, 0.3))
    options = {"iou_threshold": 0.3, "sigma": 0.5, "min_score": 0.2, "method": 1, "offset": 0}
    dets = boxes.new_zeros(60, 5)
    keep, lowered = reference.soft_nms(boxes, scores, min_score=0.2)
    assert ext.softnms(boxes, scores, dets, **options).equal(keep)
    assert_close(dets[: len(keep)], torch.cat([boxes[keep], lowered[:, None]], 1))
    with refused("softnms", "dets", "(59, 5)", "(60, 5)"):
        ext.softnms(boxes, scores, dets[1:], **options)
    with refused("method", "3", "gaussian"):
        ext.softnms(boxes, scores, dets, **options | {"method": 3})
    with refused("offset", "2"):
        ext.nms(boxes, scores, iou_threshold=0.3, offset=2)


def test_a_match_needs_only_to_reach_the_threshold():
    dets = torch.tensor(
        [[0, 0, 1, 1, 0.1], [0, 0, 2, 1, 0.9], [1, 0, 2, 1, 0.2], [1.5, 0, 2, 1, 0.5]]
    )
    assert ext.nms_match(dets, iou_threshold=0.5) == [[1, 2, 0], [3]]
    assert ext.nms_match(dets[:0], iou_threshold=0.5) == []


def test_rotated_nms_follows_the_order_and_ignores_labels():
    dets = torch.tensor([[0, 0, 4, 2, 0, 0], [9, 9, 1, 1, 0, 0], [0, 0, 4, 2, 0.1, 1]])
    order, scores = torch.tensor([2, 0, 1]), torch.zeros(3)
    assert ext.nms_rotated(dets, scores, order, dets[order], dets[:, 5], 0.5, True).tolist() == [
        2,
        1,
    ]
    with refused("nms_rotated", "order", "3"):
        ext.nms_rotated(dets, scores, order + 1, dets, dets[:, 5], 0.5, True)


@pytest.mark.parametrize(("subm", "stride"), [(1, 1), (0, 2)])
def test_sparse_convolution(subm, stride):
    indices = (torch.rand(2, 6, 7) < 0.4).nonzero().int()
    features, filters = torch.randn(len(indices), 2).double(), torch.randn(3, 3, 2, 4).double()
    grid = indices, 2, None, [6, 7], [3, 3], [stride] * 2, [1, 1], [1, 1], [0, 0], subm, 0
    out_indices, pairs, counts = ext.get_indice_pairs_2d_forward(*grid)
    assert pairs.shape == (9, 2, len(indices))
    assert (pairs >= 0).sum(2).equal(counts[:, None].expand(9, 2).long())

    def densely(function, features):
        image = features.new_zeros(2, 6, 7, 2).index_put(tuple(indices.T), features)
        return function(image.movedim(3, 1)).movedim(1, 3)[tuple(out_indices.T)]

    def convolve(features, filters):
        return densely(
            lambda x: functional.conv2d(x, filters.permute(3, 2, 0, 1), None, stride, 1), features
        )

    out, grad, *grads = with_gradients(convolve, features, filters)
    links = pairs, counts
    assert_close(ext.indice_conv_forward(features, filters, *links, len(out), 0, subm), out)
    assert_close(ext.indice_conv_backward(features, filters, grad, *links, 0, subm), grads)
    larger = torch.cat([filters, filters])  # Its later taps have no links.
    assert_close(ext.indice_conv_forward(features, larger, *links, len(out), 0, subm), out)
    grad_larger = ext.indice_conv_backward(features, larger, grad, *links, 0, subm)[1]
    assert_close(grad_larger, torch.cat([grads[1], 0 * grads[1]]))
    assert_close(ext.indice_conv_forward(grad, filters.mT, *links, len(features), 1, 0), grads[0])
    out, grad, back = with_gradients(
        lambda f: densely(lambda x: functional.max_pool2d(x, 3, stride, 1).relu(), f), features
    )
    assert_close(ext.indice_maxpool_forward(features, *links, len(out)), out)
    assert_close(ext.indice_maxpool_backward(features, out, grad, *links), back)
    with refused("indice_conv_forward", "counts"):
        ext.indice_conv_forward(features, filters, pairs, counts + 99, len(out), 0, subm)


def test_any_other_binding_raises_when_called():
    with pytest.raises(NotImplementedError, match=r"sureops .* mmcv\._ext\.carafe_forward"):
        ext.carafe_forward()
    assert not hasattr(ext, "__wrapped__")
    assert "sureops" in ext.get_compiler_version()
