"""The matchings, written out from their definitions with whole matrices."""

import torch


def squared_distances(x, y):
    """(m, n), for one pair of clouds."""
    return (y[:, None] - x[None]).square().sum(-1)


def approximate_match(x, y):
    d2 = squared_distances(x.double(), y.double())
    m, n = d2.shape
    left, right = d2.new_full((n,), max(m // n, 1)), d2.new_full((m,), max(n // m, 1))
    match = torch.zeros_like(d2)
    for t in [4.0**power for power in range(7, -2, -1)] + [0.0]:
        kernel = (-t * d2).exp()
        u = left / (kernel.T @ right + 1e-9)
        offered = right * (kernel @ u)
        v = right * (right / (offered + 1e-9)).clamp(max=1)
        match += torch.outer(v, u) * kernel
        left = (left - u * (kernel.T @ v)).clamp(min=0)
        right = (right - offered).clamp(min=0)
    return match


def auction(x, y, eps, rounds):
    distance = squared_distances(y, x).sqrt()
    price, owners, partners = distance.new_zeros(len(y)), {}, {}
    for left in reversed(range(rounds)):
        offers = {}
        for i in sorted(set(range(len(x))) - set(owners.values())):
            costs, order = (distance[i] + price).sort(stable=True)
            partners[i] = j = int(order[0])
            offer = costs[min(1, len(y) - 1)] - costs[0] + eps
            if j not in offers or offer > offers[j][0]:
                offers[j] = offer, i
        for j, (offer, i) in offers.items() if left else ():
            owners[j] = i
            price[j] += offer
    return [partners[i] for i in range(len(x))]
