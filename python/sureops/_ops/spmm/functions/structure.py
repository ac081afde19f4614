"""The structure of a sparse matrix. These move no values, but say where each entry came from."""

from ...backend import Array, public, shape_of
from .. import operators


@public
def ind2ptr(index: Array, size: int) -> Array:
    """Compress sorted row numbers to offsets.

        ptr[i] = count(index < i)

    Parameters
    ----------
    index : Tensor or ndarray
        A sorted vector, with values in [0, size).
    size : int
        The number of rows.

    Returns
    -------
    ptr : Tensor or ndarray
        int64 of shape (size + 1,).

    Raises
    ------
    InputError
        If `index` decreases or is out of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import ind2ptr
    >>> ind2ptr(torch.tensor([0, 0, 2]), 4).tolist()
    [0, 2, 2, 3, 3]
    """
    ptr: Array = operators.ind2ptr("ind2ptr", index, size)
    return ptr


@public
def ptr2ind(ptr: Array, length: int) -> Array:
    """Expand offsets to the row number of each entry.

        index[ptr[i]:ptr[i + 1]] = i

    Parameters
    ----------
    ptr : Tensor or ndarray
        Offsets that rise from 0 to `length`.
    length : int
        The number of entries.

    Returns
    -------
    index : Tensor or ndarray
        int64 of shape (length,).

    Raises
    ------
    InputError
        If `ptr` decreases, or does not run from 0 to `length`.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import ptr2ind
    >>> ptr2ind(torch.tensor([0, 2, 2, 3, 3]), 3).tolist()
    [0, 0, 2]
    """
    index: Array = operators.ptr2ind("ptr2ind", ptr, length)
    return index


@public
def coo_summary(
    row: Array, col: Array, rows: int | None = None, columns: int | None = None
) -> Array:
    """Check a list of entries, and find its matrix's size and whether it is sorted.

    Parameters
    ----------
    row, col : Tensor or ndarray
        Of shape (E,): the position of each entry.
    rows, columns : int, optional
        The size of the matrix. The default is the greatest index + 1.

    Returns
    -------
    summary : Tensor or ndarray
        Four int64: the rows; the columns; 1 if the entries are sorted by row and then by column,
        else 0; and 1 if they are also distinct.

    Raises
    ------
    InputError
        If an index is out of range, or the lengths differ.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import coo_summary
    >>> coo_summary(torch.tensor([0, 2, 2]), torch.tensor([4, 1, 1])).tolist()
    [3, 5, 1, 0]
    """
    summary: Array = operators.coo_summary("coo_summary", row, col, rows, columns)
    return summary


@public
def coo_to_csr(
    row: Array, col: Array, rows: int | None = None, *, by_column: bool = False
) -> tuple[Array, Array, Array]:
    """Convert a list of entries, in any order, to CSR form.

    The sort is stable, and keeps repeated entries. To aggregate over a graph's incoming edges, pass
    the targets as `row` and the sources as `col`.

    Parameters
    ----------
    row, col : Tensor or ndarray
        Of shape (E,): the position of each entry.
    rows : int, optional
        The number M of rows. The default is the greatest + 1.
    by_column : bool, default False
        Also sort each row's entries by column, which no product needs.

    Returns
    -------
    rowptr : Tensor or ndarray
        int64 of shape (M + 1,): where each row's entries start, and then E.
    col : Tensor or ndarray
        int64 of shape (E,): the sorted entries' columns.
    order : Tensor or ndarray
        int64 of shape (E,): their old positions, so their values are `value[order]`.

    Raises
    ------
    InputError
        If an index is out of range, or the lengths differ.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import coo_to_csr
    >>> [part.tolist() for part in coo_to_csr(torch.tensor([2, 0, 2]), torch.tensor([7, 8, 5]))]
    [[0, 1, 1, 3], [8, 7, 5], [1, 0, 2]]
    """
    order, rowptr, _, out_col = operators.coo_sort(
        "coo_to_csr", row, col, rows, None, by_column, out_row=False
    )
    return rowptr, out_col, order


@public
def csr_transpose(
    rowptr: Array, col: Array, columns: int | None = None
) -> tuple[Array, Array, Array]:
    """Transpose a matrix in CSR form, which gives its CSC form.

    Parameters
    ----------
    rowptr, col : Tensor or ndarray
        As for `spmm`.
    columns : int, optional
        The number N of columns. The default is the greatest + 1.

    Returns
    -------
    colptr : Tensor or ndarray
        int64 of shape (N + 1,): where each column's entries start, and then E.
    row : Tensor or ndarray
        int64 of shape (E,): their rows, which ascend within a column.
    order : Tensor or ndarray
        int64 of shape (E,): their old positions, so their values are `value[order]`.

    Raises
    ------
    InputError
        If `rowptr` decreases or does not run from 0 to E, or a column is out of range.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import csr_transpose
    >>> [part.tolist() for part in csr_transpose(torch.tensor([0, 2, 3]), torch.tensor([0, 2, 0]))]
    [[0, 2, 2, 3], [0, 1, 0], [0, 2, 1]]
    """
    length = shape_of(col)[0] if shape_of(col) else 0
    row = operators.ptr2ind("csr_transpose ptr=rowptr length=len(col)", rowptr, length)
    order, colptr, _, out_row = operators.coo_sort(
        "csr_transpose row=col rows=columns rowptr=colptr",
        *(col, row, columns, None, False),
        out_row=False,
    )
    return colptr, out_row, order


@public
def coo_sort(
    row: Array, col: Array, rows: int | None = None, columns: int | None = None
) -> tuple[Array, Array, Array]:
    """Sort a list of entries by row and then by column, stably.

    Its time and memory follow the number of entries, however large the matrix is.

    Parameters
    ----------
    row, col : Tensor or ndarray
        Of shape (E,): the position of each entry.
    rows, columns : int, optional
        The size of the matrix, to check against. On a GPU, giving both saves a wait.

    Returns
    -------
    row, col : Tensor or ndarray
        int64 of shape (E,): the sorted entries.
    order : Tensor or ndarray
        int64 of shape (E,): their old positions, so their values are `value[order]`.

    Raises
    ------
    InputError
        If an index is out of range, or the lengths differ.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import coo_sort
    >>> [part.tolist() for part in coo_sort(torch.tensor([2, 0, 2]), torch.tensor([7, 8, 5]))]
    [[0, 2, 2], [8, 5, 7], [1, 2, 0]]
    """
    order, _, out_row, out_col = operators.coo_sort(
        "coo_sort", row, col, rows, columns, True, rowptr=False
    )
    return out_row, out_col, order


@public
def coo_coalesce(
    row: Array, col: Array, rows: int | None = None, columns: int | None = None
) -> tuple[Array, Array, Array]:
    """Sort a list of entries by row and then by column, and merge those at one position.

    Parameters
    ----------
    row, col : Tensor or ndarray
        Of shape (E,): the position of each entry.
    rows, columns : int, optional
        The size of the matrix, to check against.

    Returns
    -------
    row, col : Tensor or ndarray
        int64: the distinct positions.
    slots : Tensor or ndarray
        int64 of shape (E,): which of those each old entry is at. `scatter(value, slots, 0)` merges
        the values, with any reduction.

    Raises
    ------
    InputError
        If an index is out of range, or the lengths differ.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import coo_coalesce, scatter
    >>> row, col, slots = coo_coalesce(torch.tensor([2, 0, 2]), torch.tensor([5, 8, 5]))
    >>> row.tolist(), col.tolist(), scatter(torch.tensor([1, 2, 3]), slots, 0).tolist()
    ([0, 2], [8, 5], [2, 4])
    """
    results: tuple[Array, Array, Array] = operators.coo_coalesce(
        "coo_coalesce", row, col, rows, columns
    )
    return results


@public
def coo_select(
    row: Array,
    col: Array,
    mask: Array | None = None,
    row_mask: Array | None = None,
    col_mask: Array | None = None,
) -> tuple[Array, Array, Array]:
    """Keep some entries, rows and columns of a matrix, and renumber those rows and columns.

        entry e stays if mask[e] and row_mask[row[e]] and col_mask[col[e]]

    With the same `row_mask` and `col_mask`, this gives a graph's induced subgraph.

    Parameters
    ----------
    row, col : Tensor or ndarray
        Of shape (E,): the position of each entry.
    mask : Tensor or ndarray, optional
        Of shape (E,). Each mask is bool or an integer, and the default keeps everything.
    row_mask, col_mask : Tensor or ndarray, optional
        With an element for each row, and for each column.

    Returns
    -------
    row, col : Tensor or ndarray
        int64: the new positions of the entries that stay, in their old order.
    source : Tensor or ndarray
        int64: which entries they were, so their values are `value[source]`.

    Raises
    ------
    InputError
        If an index is negative or past its mask, or the lengths differ.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import coo_select
    >>> row, col = torch.tensor([0, 1, 2]), torch.tensor([1, 2, 1])
    >>> nodes = torch.tensor([False, True, True])
    >>> [part.tolist() for part in coo_select(row, col, None, nodes, nodes)]
    [[0, 1], [1, 0], [1, 2]]
    """
    results: tuple[Array, Array, Array] = operators.coo_select(
        "coo_select", row, col, mask, row_mask, col_mask
    )
    return results


@public
def coo_diagonal(
    row: Array,
    col: Array,
    rows: int | None = None,
    columns: int | None = None,
    offset: int = 0,
    *,
    fill: bool = False,
) -> tuple[Array, Array, Array]:
    """Remove the entries on a diagonal, or replace them by one at each of its places.

    For a graph, this removes or adds self-loops. A sorted list stays sorted.

    Parameters
    ----------
    row, col : Tensor or ndarray
        Of shape (E,): the position of each entry.
    rows, columns : int, optional
        The size of the matrix. The default is the greatest index + 1.
    offset : int, default 0
        The diagonal is where `col - row == offset`.
    fill : bool, default False
        Insert the new entries. `row` must then be sorted.

    Returns
    -------
    row, col : Tensor or ndarray
        int64: the entries of the result.
    source : Tensor or ndarray
        int64: each one's old position, or E + d for place d of the diagonal. So their values are
        `cat([value, diagonal])[source]`.

    Raises
    ------
    InputError
        If an index is out of range, the lengths differ, or `row` should be sorted and is not.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import coo_diagonal
    >>> row, col = torch.tensor([0, 1]), torch.tensor([1, 1])
    >>> [part.tolist() for part in coo_diagonal(row, col)]
    [[0], [1], [0]]
    >>> [part.tolist() for part in coo_diagonal(row, col, fill=True)]
    [[0, 0, 1], [0, 1, 1], [2, 0, 3]]
    """
    results: tuple[Array, Array, Array] = operators.coo_diagonal(
        "coo_diagonal", row, col, rows, columns, offset, fill
    )
    return results


@public
def csr_select_rows(rowptr: Array, col: Array, index: Array) -> tuple[Array, Array, Array]:
    """Gather rows of a matrix in CSR form.

    On the CPU it reads only those rows, so its time does not depend on the size of the matrix.

    Parameters
    ----------
    rowptr, col : Tensor or ndarray
        As for `spmm`.
    index : Tensor or ndarray
        A vector of rows, in any order, which may repeat.

    Returns
    -------
    rowptr, col : Tensor or ndarray
        int64: the matrix whose row i is row `index[i]`.
    source : Tensor or ndarray
        int64: its entries' old positions, so their values are `value[source]`.

    Raises
    ------
    InputError
        If a row is out of range, or its offsets are, or they decrease.

    Examples
    --------
    >>> import torch
    >>> from sureops.torch import csr_select_rows
    >>> rowptr, col = torch.tensor([0, 2, 3]), torch.tensor([5, 6, 7])
    >>> [part.tolist() for part in csr_select_rows(rowptr, col, torch.tensor([1, 0, 1]))]
    [[0, 1, 3, 4], [7, 5, 6, 7], [2, 0, 1, 2]]
    """
    results: tuple[Array, Array, Array] = operators.csr_select_rows(
        "csr_select_rows", rowptr, col, index
    )
    return results
