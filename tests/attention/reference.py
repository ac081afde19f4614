"""Both operators from their definitions, in plain PyTorch, which also gives their gradients."""

import torch


def sample(image, x, y):
    """`image` is (N, H, W, M, D), and the positions (N, Q, M). Returns (N, Q, M, D)."""
    images, height, width, heads, _ = image.shape
    inside = (x > -1) & (x < width) & (y > -1) & (y < height)
    x, y = x.where(inside, 0), y.where(inside, 0)
    n, m = torch.arange(images)[:, None, None], torch.arange(heads)
    total = 0
    for row in (y.detach().floor(), y.detach().floor() + 1):
        for column in (x.detach().floor(), x.detach().floor() + 1):
            exists = inside & (row >= 0) & (row < height) & (column >= 0) & (column < width)
            pixel = image[n, row.long().clamp(0, height - 1), column.long().clamp(0, width - 1), m]
            along_y = torch.where(row > y, y - row + 1, row + 1 - y)
            along_x = torch.where(column > x, x - column + 1, column + 1 - x)
            total = total + pixel.where(exists[..., None], 0) * (along_x * along_y)[..., None]
    return total


def ms_deform_attn(value, spatial_shapes, level_start_index, sampling_locations, attention_weights):
    total = 0
    levels = zip(spatial_shapes.tolist(), level_start_index.tolist(), strict=True)
    for level, ((height, width), start) in enumerate(levels):
        image = value[:, start : start + height * width].unflatten(1, (height, width))
        x, y = sampling_locations[:, :, :, level].movedim(3, 2).flatten(1, 2).unbind(-1)
        weights = attention_weights[:, :, :, level].movedim(3, 2)
        values = sample(image, x * width - 0.5, y * height - 0.5).unflatten(1, weights.shape[1:3])
        total = total + (values * weights[..., None]).sum(2)
    return total.flatten(2)


def dcnv3(
    input, offset, mask, kernel_size, stride, padding, dilation, groups, offset_scale, remove_center
):
    rows, columns = offset.shape[1:3]
    taps = [(b, a) for a in range(kernel_size[1]) for b in range(kernel_size[0])]
    if remove_center:
        taps.remove((kernel_size[0] // 2, kernel_size[1] // 2))
    offset = offset.flatten(1, 2).unflatten(2, (groups, len(taps), 2))
    mask = mask.flatten(1, 2).unflatten(2, (groups, len(taps)))
    outputs = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).to(input.dtype)
    total = 0
    for k, tap in enumerate(taps):
        position = []
        for axis in range(2):
            centre = dilation[axis] * (kernel_size[axis] - 1) // 2
            origin = outputs[:, axis, None] * stride[axis] - padding[axis] + centre
            moved = tap[axis] * dilation[axis] + offset[..., k, 1 - axis]
            position.append((origin - centre * offset_scale) + moved * offset_scale)
        values = sample(input.unflatten(3, (groups, -1)), position[1], position[0])
        total = total + values * mask[..., k, None]
    return total.flatten(2).unflatten(1, (rows, columns))
