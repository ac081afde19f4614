"""The file that OpenPCDet's setup.py would write, and without which `import pcdet` fails."""

__all__ = ["__version__"]
__version__ = "0.6.0+0000000"
