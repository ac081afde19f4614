"""B-spline convolution on graphs."""

__all__: list[str] = []
