"""The names that the old package gives to its operators when it has no binaries."""

from typing import Any, NoReturn

from . import _operators


def _unavailable(*args: Any, **kwargs: Any) -> NoReturn:
    raise ImportError("a placeholder computes nothing; call the function in torch_scatter itself")


cuda_version_placeholder = _operators.cuda_version
scatter_placeholder = scatter_arg_placeholder = _unavailable
segment_coo_placeholder = segment_coo_arg_placeholder = gather_coo_placeholder = _unavailable
segment_csr_placeholder = segment_csr_arg_placeholder = gather_csr_placeholder = _unavailable
