"""Turns dictionaries by type into the kernels' lists, and their results back."""

import functools
import itertools
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from sureops._errors import refusal

from ..backend import Random, Seed, from_list
from . import operators

ByType = Mapping[Any, Any]
# For each type of edge: the types of node that it leaves and reaches.
Ends = Mapping[Any, tuple[Hashable, Hashable]]

_BY_EDGE_TYPE = ("rowptr", "col", "edge_time", "edge_weight")
_BY_NODE_TYPE = ("seeds", "node_time", "seed_time")


def ends_of(names: str, rowptr: ByType) -> Ends:
    """Read them from keys such as ("author", "writes", "paper")."""
    for key in _checked(names, "rowptr", rowptr):
        if not (isinstance(key, tuple) and len(key) == 3):
            raise refusal(names, f"{{rowptr}} has the key {key!r}; expected (source, name, target)")
    return {key: (key[0], key[2]) for key in rowptr}


def node_types_of(
    names: str, ends: Ends, seeds: ByType, others: Iterable[Any] = ()
) -> tuple[Any, ...]:
    return tuple(
        dict.fromkeys(itertools.chain(_checked(names, "seeds", seeds), others, *ends.values()))
    )


def check_keys(names: str, known: Collection[Any], owner: str, **dictionaries: Any) -> None:
    """Refuse a key that is not `known`, or a misspelt one would drop its weights or times."""
    for name, values in dictionaries.items():
        for key in () if values is None else _checked(names, name, values):
            if key not in known:
                raise refusal(names, f"{name} has the key {key!r}, but {owner} only {list(known)}")


def _checked(names: str, name: str, value: Any) -> ByType:
    if not isinstance(value, Mapping):
        raise refusal(names, f"{{{name}}} is of type {type(value).__name__}; expected a dictionary")
    return value


@functools.lru_cache(maxsize=64)
def _with_subscripts(names: str, node_types: tuple[Any, ...], edge_types: tuple[Any, ...]) -> str:
    """Let messages say col['cites'] for the kernel's col[2]."""
    known = dict(pair.split("=") for pair in names.split()[1:])
    pairs = [
        f"{name}[{i}]={known.get(name, name)}[{re.sub(r'[ ={}]', '', repr(key))}]"
        for arguments, keys in ((_BY_EDGE_TYPE, edge_types), (_BY_NODE_TYPE, node_types))
        for name in arguments
        for i, key in enumerate(keys)
    ]
    return " ".join([names, *pairs])


def _split(values: Any, ptr: Any, keys: Sequence[Any]) -> dict[Any, Any]:
    pieces = itertools.starmap(slice, itertools.pairwise(ptr))
    return {key: values[piece] for key, piece in zip(keys, pieces, strict=True)}


class _Graph:
    """The seeds' types come first and in their order, which disjoint subgraphs are counted in."""

    def __init__(self, names: str, ends: Ends, seeds: ByType, others: Iterable[Any]) -> None:
        self.node_types, self.edge_types = node_types_of(names, ends, seeds, others), tuple(ends)
        self.names = _with_subscripts(names, self.node_types, self.edge_types)
        self.sources = [self.node_types.index(source) for source, _ in ends.values()]
        self.targets = [self.node_types.index(target) for _, target in ends.values()]
        self.empty = from_list(names, "seeds", [])

    def required(self, name: str, values: ByType, keys: Sequence[Any]) -> list[Any]:
        missing = [key for key in keys if key not in _checked(self.names, name, values)]
        if missing:
            raise refusal(self.names, f"{{{name}}} has no entry for {missing[0]!r}")
        return [values[key] for key in keys]

    def optional(self, name: str, values: ByType | None, keys: Sequence[Any]) -> list[Any]:
        if values is None or not _checked(self.names, name, values):
            return []
        return [values.get(key, self.empty) for key in keys]

    def structure(self, rowptr: ByType, col: ByType, seeds: ByType) -> tuple[Any, ...]:
        return (
            self.names,
            self.required("rowptr", rowptr, self.edge_types),
            self.required("col", col, self.edge_types),
            self.sources,
            self.targets,
            [seeds.get(key, self.empty) for key in self.node_types],
        )

    def counts(self, name: str, counts: Any, keys: Sequence[Any]) -> list[int]:
        """One list may serve all types. A type whose list is shorter draws nothing after it."""
        rows = self.required(name, counts, keys) if isinstance(counts, Mapping) else None
        try:
            rows = [list(row) for row in ([counts] * len(keys) if rows is None else rows)]
        except TypeError:
            message = f"{{{name}}} must be a list of counts, or a dictionary of such lists"
            raise refusal(self.names, message) from None
        hops = max(map(len, rows), default=0)
        return [count for row in rows for count in row + [0] * (hops - len(row))]

    def subgraph(self, results: Sequence[Any]) -> tuple[dict[Any, Any], ...]:
        row, col, nodes, edges, node_ptr, edge_ptr = results[:6]
        # Not tolist(), which torch.func refuses.
        node_starts, edge_starts = list(map(int, node_ptr)), list(map(int, edge_ptr))
        by_edge = functools.partial(_split, ptr=edge_starts, keys=self.edge_types)
        by_node = _split(nodes, node_starts, self.node_types)
        return by_edge(row), by_edge(col), by_node, by_edge(edges)


def sample_neighbors(
    names: str,
    rng: Seed,
    ends: Ends,
    rowptr: ByType,
    col: ByType,
    seeds: ByType,
    num_neighbors: Any,
    node_types: Iterable[Any] = (),
    *,
    node_time: ByType | None = None,
    edge_time: ByType | None = None,
    seed_time: ByType | None = None,
    edge_weight: ByType | None = None,
    replace: bool = False,
    induced: bool = False,
    disjoint: bool = False,
    temporal_strategy: str = "uniform",
) -> Any:
    """`node_types` may name some that have neither seeds nor edges."""
    graph = _Graph(names, ends, seeds, node_types)
    results = operators.hetero_neighbor_sample(
        *graph.structure(rowptr, col, seeds),
        graph.counts("num_neighbors", num_neighbors, graph.edge_types),
        graph.optional("node_time", node_time, graph.node_types),
        graph.optional("edge_time", edge_time, graph.edge_types),
        graph.optional("seed_time", seed_time, graph.node_types),
        graph.optional("edge_weight", edge_weight, graph.edge_types),
        *(replace, induced, disjoint, temporal_strategy, Random(names, rng).seed()),
    )
    node_counts, edge_counts = results[6:]
    return (
        *graph.subgraph(results),
        dict(zip(graph.node_types, node_counts, strict=True)),
        dict(zip(graph.edge_types, edge_counts, strict=True)),
    )


def sample_by_budget(
    names: str, rng: Seed, ends: Ends, rowptr: ByType, col: ByType, seeds: ByType, num_samples: Any
) -> Any:
    graph = _Graph(names, ends, seeds, ())
    counts = graph.counts("num_samples", num_samples, graph.node_types)
    seed = Random(names, rng).seed()
    return graph.subgraph(operators.hgt_sample(*graph.structure(rowptr, col, seeds), counts, seed))
