"""sureops, standing in for torch_spline_conv."""
