"""RoIAlign, RoIPool, NMS in whole pixels, and the focal loss."""
