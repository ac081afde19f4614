"""Train GraphSAGE in mini-batches to predict links, with PyTorch Geometric's own loaders.

The graph is a generated one of a million nodes, or your own edge list.
"""

import argparse
import csv
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

import edge_lists
import sureops.compat
from devices import add_device_option

# This is all that sureops asks for. PyG looks for its extensions once, as it is imported.
sureops.compat.install("pyg_lib", "torch_scatter")

from torch_geometric.data import Data  # noqa: E402
from torch_geometric.loader import LinkNeighborLoader, NeighborLoader  # noqa: E402
from torch_geometric.nn import GraphSAGE  # noqa: E402
from torch_geometric.utils import coalesce  # noqa: E402

FEATURES, COMMUNITIES, EDGES_PER_NODE = 32, 50, 6
LEAST_EDGES, MOST_HELD_OUT = 20, 5000


def generate(nodes: int) -> tuple[Tensor, Tensor]:
    """Return edges that mostly stay within communities, and features that hint at those."""
    sources = torch.arange(nodes).repeat(EDGES_PER_NODE)
    targets = torch.randint(nodes, sources.shape)
    within = (targets - targets % COMMUNITIES + sources % COMMUNITIES) % nodes
    targets = torch.where(torch.rand(len(sources)) < 0.95, within, targets)
    centres = torch.randn(COMMUNITIES, FEATURES)[torch.arange(nodes) % COMMUNITIES]
    return torch.stack([sources, targets]), torch.randn(nodes, FEATURES).add_(centres, alpha=0.4)


def distinct_links(edges: Tensor, nodes: int) -> Tensor:
    """Return each pair of neighbours once, in random order, so that none is also held out."""
    edges = edges[:, edges[0] != edges[1]]
    links: Tensor = coalesce(torch.stack(edges.aminmax(dim=0)), num_nodes=nodes)
    return links[:, torch.randperm(links.size(1))]


class Encoder(nn.Module):
    """Without features, each node learns a vector of its own."""

    def __init__(self, graph: Data, channels: int, layers: int) -> None:
        super().__init__()
        self.table = None
        if graph.x is None:
            self.table = nn.Embedding(graph.num_nodes, FEATURES, sparse=True)
            nn.init.normal_(self.table.weight, std=0.1)
        self.sage = GraphSAGE(FEATURES, channels, layers)

    def forward(self, batch: Data) -> Tensor:
        x = batch.x if self.table is None else self.table(batch.n_id)
        # With the sampler's counts, each layer leaves out the hop that no longer matters.
        vectors: Tensor = self.sage(
            x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        return vectors


@torch.no_grad()
def embed(model: Encoder, graph: Data, nodes: Tensor, args: argparse.Namespace) -> Tensor:
    loader = NeighborLoader(graph, args.neighbors, nodes, batch_size=4096, is_sorted=True)
    return torch.cat([model(batch.to(args.device))[: batch.batch_size].cpu() for batch in loader])


def score(model: Encoder, graph: Data, links: Tensor, args: argparse.Namespace) -> float:
    """Return the AUC: how often a held-out link scores higher than a random pair of nodes."""
    ends = torch.cat([links, torch.randint(graph.num_nodes, links.shape)])
    a, b, c, d = embed(model, graph, ends.flatten(), args).view(4, links.size(1), -1)
    true, false = (a * b).sum(1), (c * d).sum(1).sort().values
    return torch.searchsorted(false, true).double().mean().item() / len(false)


def endless(loader: LinkNeighborLoader) -> Iterator[Data]:
    while True:
        yield from loader


def train(model: Encoder, graph: Data, args: argparse.Namespace) -> float:
    """Return the share of the time that was spent waiting for batches."""
    loader = LinkNeighborLoader(
        graph,
        args.neighbors,
        batch_size=args.batch,
        shuffle=True,
        neg_sampling="binary",
        is_sorted=True,
        num_workers=args.workers,
    )
    optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(model.sage.parameters(), 0.005)]
    if model.table is not None:
        optimizers.append(torch.optim.SparseAdam(model.table.parameters(), 0.02))
    batches, waited, start = endless(loader), 0.0, time.perf_counter()
    for _ in (bar := tqdm(range(args.steps), desc="training")):
        asked = time.perf_counter()
        batch = next(batches)
        waited += time.perf_counter() - asked
        a, b = model(batch.to(args.device))[batch.edge_label_index]
        loss = nn.functional.binary_cross_entropy_with_logits((a * b).sum(1), batch.edge_label)
        model.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        bar.set_postfix(loss=f"{loss.item():.3f}", nodes=batch.num_nodes, refresh=False)
    return waited / (time.perf_counter() - start)


def save_embeddings(path: Path, names: Sequence[int | str], vectors: Tensor) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["node", *(f"z{i}" for i in range(vectors.size(1)))])
        for name, vector in zip(names, vectors.numpy(), strict=True):
            writer.writerow([name, *vector])


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", nargs="?", type=Path, help="a table of text, also as .gz; or .npy")
    parser.add_argument("--columns", nargs=2, metavar="NAME", help="or their numbers, from 1")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the text; UTF-8 by default")
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the generated graph")
    parser.add_argument("--neighbors", type=int, nargs="+", default=[10, 5], help="for each layer")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch", type=int, default=256, help="links in a step")
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--workers", type=int, default=0, help="processes that sample")
    parser.add_argument("--seed", type=int, default=0)
    add_device_option(parser)
    parser.add_argument("--out", type=Path, default=Path("out/graphsage"))
    parser.add_argument("--save-embeddings", action="store_true", help="a vector for each node")
    return parser


def main(argv: list[str] | None = None) -> float:
    parser = make_parser()
    args = parser.parse_args(argv)
    if min(args.nodes, args.steps, args.batch, args.channels) < 1:
        parser.error("--nodes, --steps, --batch and --channels must be at least 1")
    if args.workers < 0 or min(args.neighbors) < -1:
        parser.error("--workers and --neighbors must be at least 0; -1 takes all neighbours")

    torch.manual_seed(args.seed)
    names: Sequence[int | str] = range(args.nodes)
    if args.edges is None:
        edges, features = generate(args.nodes)
    else:
        try:
            found = edge_lists.read(args.edges, args.columns, args.encoding)
        except edge_lists.EdgeListError as error:
            parser.exit(1, f"cannot read {args.edges}: {error}\n")
        edges, features, names = torch.from_numpy(found.edges), None, found.names
        print(f"read {edges.size(1):,} edges {found.note}")
    links = distinct_links(edges, len(names))
    if links.size(1) < LEAST_EDGES:
        parser.exit(1, f"the graph has {links.size(1)} links; training needs {LEAST_EDGES}\n")
    count = min(links.size(1) // 10, MOST_HELD_OUT)
    held_out, links = links[:, :count], links[:, count:]
    print(f"{len(names):,} nodes, {links.size(1):,} links to train on and {count:,} held out")
    both_ways = coalesce(torch.cat([links, links.flip(0)], 1), None, len(names), sort_by_row=False)
    graph = Data(features, both_ways[0], num_nodes=len(names))

    args.out.mkdir(parents=True, exist_ok=True)
    model = Encoder(graph, args.channels, len(args.neighbors)).to(args.device)
    untrained = score(model, graph, held_out, args)
    waiting = train(model, graph, args)
    auc = score(model, graph, held_out, args)
    print(f"held-out AUC {auc:.3f}; before training {untrained:.3f}, and by chance 0.5")
    print(f"sampling batches and gathering their features took {waiting:.0%} of the training time")
    torch.save(model.state_dict(), args.out / "model.pt")
    if args.save_embeddings:
        vectors = embed(model, graph, torch.arange(len(names)), args)
        save_embeddings(args.out / "embeddings.csv", names, vectors)
    print(f"wrote model.pt{' and embeddings.csv' * args.save_embeddings} to {args.out}")
    return auc


if __name__ == "__main__":
    main()
