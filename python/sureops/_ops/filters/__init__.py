"""StyleGAN2's resampling filter and fused activation."""
