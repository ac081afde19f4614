"""BEVFusion's pooling. OpenPCDet imports it for every model, so it must exist."""

from sureops.compat._missing import not_provided

__all__ = ["bev_pool_backward", "bev_pool_forward"]

bev_pool_forward = not_provided("bev_pool_ext.bev_pool_forward")
bev_pool_backward = not_provided("bev_pool_ext.bev_pool_backward")
