"""The parts of distutils that programs import while they run. Python 3.12 removed it.

To build a package, install setuptools, which has all of distutils.
"""
