"""Convolution and pooling on sparse voxels."""
