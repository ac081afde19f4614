"""NumPy before 1.24 and before 2.0."""

import functools
from types import ModuleType
from typing import Any

from sureops.compat._legacy.names import add_names

_RENAMED = {
    "Inf": "inf",
    "Infinity": "inf",
    "NaN": "nan",
    "alltrue": "all",
    "complex_": "complex128",
    "cumproduct": "cumprod",
    "float_": "float64",
    "infty": "inf",
    "product": "prod",
    "round_": "round",
    "row_stack": "vstack",
    "sometrue": "any",
    "string_": "bytes_",
    "trapz": "trapezoid",
    "unicode_": "str_",
}


def restore_aliases(numpy: ModuleType) -> None:
    add_names(numpy, **{kind.__name__: kind for kind in (bool, int, float, complex, str, object)})
    names = vars(numpy)
    add_names(numpy, **{old: names[new] for old, new in _RENAMED.items() if new in names})


def restore_ragged_choice(random: ModuleType) -> None:
    """A sequence of unequal items once became an array of objects."""
    original = random.choice

    @functools.wraps(original)
    def choice(a: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(a, *args, **kwargs)
        except ValueError as error:
            if "inhomogeneous" not in str(error) or not isinstance(a, (list, tuple)):
                raise
        import numpy

        return original(numpy.array(a, dtype=object), *args, **kwargs)

    choice.__module__, choice.__qualname__ = random.__name__, "choice"  # For pickle.
    vars(random)["choice"] = choice
