"""Multi-scale deformable attention and DCNv3."""
