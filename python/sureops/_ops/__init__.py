"""The operators' Python side, with a folder for each family.

    functions.py   The public functions, written once for tensors and arrays. A package, if large.
    operators.py   The family's C kernels as PyTorch operators: shapes and derivatives.
    modules.py     Its layers.
    answers.py     Small calls with known results, for `sureops doctor`.

Imported from here, a `functions.py` serves tensors. `sureops._numpy` imports the same file once
more, to serve arrays. So it, and what it imports from its family, uses relative imports and never
names PyTorch: `operators` is then the C kernels themselves, and `backend` is NumPy's.
"""
