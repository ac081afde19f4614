"""The commands of a `setup.py`."""
