"""openpoints imports this class, and never uses it."""

__all__ = ["build"]


class build:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("sureops does not provide distutils' build; install setuptools")
