"""The Python layer of Pytorch-Correlation-extension, with autograd."""

from torch import Tensor, nn

from sureops._ops.deform.functions import PerAxis, per_axis
from sureops._ops.flow.operators import correlation

__all__ = ["SpatialCorrelationSampler", "spatial_correlation_sample"]


def spatial_correlation_sample(
    input1: Tensor,
    input2: Tensor,
    kernel_size: PerAxis = 1,
    patch_size: PerAxis = 1,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    dilation_patch: PerAxis = 1,
) -> Tensor:
    """Return sums of products, of shape (N, patch height, patch width, Ho, Wo)."""
    settings = kernel_size, patch_size, stride, padding, dilation, dilation_patch
    pairs = [per_axis(value, 2) for value in settings]
    result: Tensor = correlation("spatial_correlation_sample", input1, input2, *pairs, False)
    return result


class SpatialCorrelationSampler(nn.Module):
    """spatial_correlation_sample() with fixed settings."""

    def __init__(
        self,
        kernel_size: PerAxis = 1,
        patch_size: PerAxis = 1,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        dilation_patch: PerAxis = 1,
    ) -> None:
        super().__init__()
        self.kernel_size, self.patch_size, self.stride = kernel_size, patch_size, stride
        self.padding, self.dilation, self.dilation_patch = padding, dilation, dilation_patch

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        window = self.kernel_size, self.patch_size, self.stride, self.padding, self.dilation
        return spatial_correlation_sample(input1, input2, *window, self.dilation_patch)
