"""The samplers as plain loops. Where one would draw, it replays and checks the given edges."""

import numpy as np


def random_graph(rng, rows, cols, degree):
    """Some rows are empty, and one is long."""
    degrees = rng.integers(0, 2 * degree + 1, rows) * (rng.random(rows) < 0.85)
    degrees[rng.integers(rows)] *= 12
    rowptr = np.concatenate([[0], np.cumsum(degrees)])
    return rowptr, rng.integers(cols, size=rowptr[-1])


def sorted_by_time(rowptr, times):
    """The order that sorts each row."""
    return np.lexsort([times, np.repeat(np.arange(len(rowptr) - 1), np.diff(rowptr))])


class Numbering:
    def __init__(self, seeds=()):
        self.keys, self.local = list(seeds), {}
        for i, key in enumerate(self.keys):
            self.local.setdefault(key, i)

    def number(self, key):
        if key not in self.local:
            self.local[key] = len(self.keys)
            self.keys.append(key)
        return self.local[key]


def _replay(drawn, candidates, count, replace):
    if count < 0 or len(candidates) <= (0 if replace else count):
        expected = [next(drawn) for _ in candidates]
        assert expected == candidates
        return expected
    chosen = [next(drawn) for _ in range(count)]
    assert set(chosen) <= set(candidates)
    assert replace or len(set(chosen)) == count
    return chosen


def replay(rowptr, col, seeds, counts, drawn, *, replace=False, disjoint=False, **times):
    """What hetero_neighbor_sample must return, as lists, if it drew the edges `drawn`."""
    node_time, edge_time = times.get("node_time") or {}, times.get("edge_time") or {}
    last = times.get("temporal_strategy") == "last"
    numbering, limits = {end: Numbering() for key in rowptr for end in key[::2]}, []
    for name, nodes in seeds.items():
        first = len(limits)
        numbering[name] = Numbering((first + i if disjoint else 0, v) for i, v in enumerate(nodes))
        if times.get("seed_time"):
            limits += list(times["seed_time"][name])
        else:
            limits += [node_time[name][v] if node_time else 0 for v in nodes]

    def candidates(key, tree, node, count):
        edges = list(range(rowptr[key][node], rowptr[key][node + 1]))
        if key in edge_time:
            edges = [e for e in edges if edge_time[key][e] <= limits[tree]]
        elif key[2] in node_time:
            edges = [e for e in edges if node_time[key[2]][col[key][e]] <= limits[tree]]
        else:
            return edges
        return edges[max(len(edges) - count, 0) :] if last and count >= 0 else edges

    drawn = {key: iter(edges.tolist()) for key, edges in drawn.items()}
    rows, cols, edges, edge_counts = ({key: [] for key in rowptr} for _ in range(4))
    node_counts = {name: [len(known.keys)] for name, known in numbering.items()}
    for hop in range(len(next(iter(counts.values())))):
        for key in rowptr:
            before, sizes, count = len(edges[key]), node_counts[key[0]], counts[key][hop]
            for i in range(sum(sizes[:-1]), sum(sizes)):
                tree, node = numbering[key[0]].keys[i]
                for e in _replay(drawn[key], candidates(key, tree, node, count), count, replace):
                    rows[key].append(i)
                    cols[key].append(numbering[key[2]].number((tree, col[key][e])))
                    edges[key].append(e)
            edge_counts[key].append(len(edges[key]) - before)
        for name, sizes in node_counts.items():
            sizes.append(len(numbering[name].keys) - sum(sizes))
    nodes = {
        name: [[tree, node] if disjoint else node for tree, node in known.keys]
        for name, known in numbering.items()
    }
    return rows, cols, nodes, edges, node_counts, edge_counts


def induced(rowptr, col, sources, targets):
    """Rows, columns and edges. Nodes are numbers, or pairs of a subgraph and a number."""
    sources, targets = (
        [tuple(key) if np.ndim(key) else (0, key) for key in nodes] for nodes in (sources, targets)
    )
    local = Numbering(targets).local
    found = [
        (i, local[tree, col[e]], e)
        for i, (tree, node) in enumerate(sources)
        for e in range(rowptr[node], rowptr[node + 1])
        if (tree, col[e]) in local
    ]
    return [[edge[part] for edge in found] for part in range(3)]
