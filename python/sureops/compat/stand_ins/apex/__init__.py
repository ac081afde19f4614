"""sureops, standing in for NVIDIA's apex. Only `amp` is here, and it leaves training in float32."""

from . import amp

__all__ = ["amp"]
