"""Deformable convolution in 2D and 3D."""
