"""B-spline convolution on graphs."""
