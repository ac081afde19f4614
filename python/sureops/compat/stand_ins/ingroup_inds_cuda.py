"""DSVT's ranks within groups. OpenPCDet imports it for every model, so it must exist."""

from sureops.compat._missing import not_provided

__all__ = ["forward"]

forward = not_provided("ingroup_inds_cuda.forward")
