"""Functions that models import, but that sureops does not compute."""

from typing import Any, NoReturn


class not_provided:
    """Takes the place of the function `name`, and raises when it is called."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"sureops does not provide {self.name}. If you have a working build of that "
            "extension, name it with `sureops run --keep`"
        )
