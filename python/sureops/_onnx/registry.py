"""Finds an operator's translation, or says why there is none."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from sureops._onnx import families
from sureops._onnx.graph import LOWEST_OPSET, Graph, UnsupportedError, Value

Translation = TypeVar("Translation", bound=Callable[..., Any])

_translations: dict[str, Callable[..., Any]] = {}

_SPLIT = (
    "call it outside the exported model, in its NumPy or C form, and pass the result in as an input"
)
_UNSCRIPTED = "from scripted code; export the module as it is, without torch.jit.script"
# What to use in place of an operator that has no translation, where something better than _SPLIT
# is known.
_INSTEAD = {
    "_ssd_detect": "decode the boxes in PyTorch, and call batched_nms",
    "_ssd_priors": "make the priors once, and keep them in a buffer",
    "_soft_nms": "use nms or batched_nms",
    "_roi_align_max": "use roi_align with the average",
    **dict.fromkeys(
        ("_coo_summary", "_coo_select", "_coo_diagonal", "_csr_select_rows", "_spspmm"),
        "prepare the matrix outside the exported model, and pass its rowptr, col and value to spmm",
    ),
    **dict.fromkeys(
        ("_multibox_loss", "_match_priors", "_sigmoid_focal_loss", "_class_focal_loss"),
        "it serves training, so export the model without its loss",
    ),
}


def translates(*operators: str) -> Callable[[Translation], Translation]:
    """Mark the translation of `sureops::NAME`, for each name given.

    It takes the Graph, and asks for the operator's arguments by naming them. Tensors come as
    Values, and so may numbers that follow the input's sizes. It returns a Value for each result.
    """

    def register(translation: Translation) -> Translation:
        _translations.update(dict.fromkeys(operators, translation))
        return translation

    return register


@functools.cache
def translations() -> dict[str, Callable[..., Any]]:
    for family in pkgutil.iter_modules(families.__path__):
        import_module(f"{families.__name__}.{family.name}")
    return _translations


def _translate(
    graph: Graph, operator: str, parameters: Sequence[str], read: Callable[[str], Any]
) -> list[Value]:
    translation = translations().get(operator)
    if translation is None:
        if not operator.startswith("_"):
            raise UnsupportedError(_UNSCRIPTED)
        raise UnsupportedError(f"as standard operators; {_INSTEAD.get(operator, _SPLIT)}")
    graph.require(LOWEST_OPSET)
    # A parameter with a default is one that only some of the translation's operators have.
    asked = list(inspect.signature(translation).parameters)[1:]
    results = translation(graph, **{name: read(name) for name in asked if name in parameters})
    results = [results] if isinstance(results, Value) else list(results)
    if "wanted" in parameters:  # A result that is skipped has no elements.
        pairs = zip(results, read("wanted"), strict=True)
        results = [x if wanted else graph.value([], x.dtype) for x, wanted in pairs]
    # The exporters rename a result, so it must not be an argument, or another result.
    return [graph.copy(result) for result in results]


def translate(
    graph: Graph, qualified_name: str, parameters: Sequence[str], read: Callable[[str], Any]
) -> list[Value]:
    """`read` returns the argument for one of the `parameters`."""
    operator = qualified_name.partition("::")[2]
    try:
        return _translate(graph, operator, parameters, read)
    except UnsupportedError as error:
        caller = read("names").split()[0] if "names" in parameters else operator
        raise NotImplementedError(f"{caller} cannot be exported to ONNX {error}") from None
