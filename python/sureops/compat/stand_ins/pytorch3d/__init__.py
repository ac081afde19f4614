"""The searches, sampling and Chamfer loss of PyTorch3D. The rest of it is not provided."""

__all__ = ["loss", "ops"]
__version__ = "0.7.9"
