"""The package's extension, which `pointnet2._ext` is too."""

from sureops.compat.stand_ins.pointnet2_ext import *  # noqa: F403
