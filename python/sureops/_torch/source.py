"""Wrappers with named parameters. As for a dataclass, compiling them is what makes them fast.

It also gives each its own code object, which torch.compile needs to tell them apart.
"""

from collections.abc import Sequence
from typing import Any


def function_from_source(
    name: str, parameters: Sequence[str], body: Sequence[str], /, **closure: Any
) -> Any:
    lines = [
        f"def close_over({', '.join(closure)}):",
        f"    def {name}({', '.join(parameters)}):",
        *[f"        {line}" for line in body],
        f"    return {name}",
    ]
    scope: dict[str, Any] = {"__name__": __name__}
    exec(compile("\n".join(lines), "<sureops>", "exec"), scope)
    return scope["close_over"](**closure)
