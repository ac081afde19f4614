"""Correlation, warping and the channel norm, for optical flow."""
