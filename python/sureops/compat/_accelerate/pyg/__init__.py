"""PyTorch Geometric's reductions and message passing."""

from types import ModuleType

from sureops.compat._accelerate.replacing import is_known, replace_functions

RELEASES = ("2.5", "2.6", "2.7", "2.8")


def patch(torch_geometric: ModuleType) -> None:
    if is_known(torch_geometric, RELEASES):
        from sureops.compat._accelerate.pyg import functions, layers  # They import parts of PyG.

        replace_functions(torch_geometric, functions.REPLACEMENTS)
        layers.patch(torch_geometric.nn)
