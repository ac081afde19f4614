"""A labelled aerial scan, made up: rolling ground with trees and gabled houses."""

import numpy as np

from segmentation.cloud import Cloud

GROUND, VEGETATION, BUILDING = range(3)


def generate_scene(seed: int = 0, count: int = 20_000) -> Cloud:
    random = np.random.default_rng(seed)
    side, plot = 0.7 * count**0.5, 16.0  # Metres, for two points a square metre.
    x, y = random.uniform(0, side, (2, count))
    ground = 1.5 * np.sin(x / 19) + np.cos(y / 13)
    z, labels = ground.copy(), np.full(count, GROUND, dtype=np.int64)

    plots = np.stack(np.meshgrid(*[np.arange(plot / 2, side, plot)] * 2), axis=-1).reshape(-1, 2)
    for number, (plot_x, plot_y) in enumerate(random.permutation(plots)):
        if number % 2:
            angle, (length, width) = random.uniform(0, np.pi), random.uniform((4, 3), (6.5, 4.5))
            along = (x - plot_x) * np.cos(angle) + (y - plot_y) * np.sin(angle)
            across = np.abs((y - plot_y) * np.cos(angle) - (x - plot_x) * np.sin(angle))
            hit = (np.abs(along) < length) & (across < width)
            ridge = ground[hit].max(initial=0) + random.uniform(6, 10)
            z[hit], labels[hit] = ridge - random.uniform(0, 0.7) * across[hit], BUILDING
            continue
        for tree_x, tree_y in random.uniform(-4, 4, (3, 2)):
            radius = random.uniform(2, 4)
            depth = 1 - ((x - plot_x - tree_x) ** 2 + (y - plot_y - tree_y) ** 2) / radius**2
            hit = (depth > 0) & (random.random(count) < 0.8)  # Some pulses reach the ground.
            crown = radius * np.sqrt(depth[hit]) * random.uniform(-0.6, 1, hit.sum())
            z[hit], labels[hit] = ground[hit] + radius + random.uniform(1.5, 4) + crown, VEGETATION

    points = np.stack([x, y, z], axis=1) + random.normal(0, 0.03, (count, 3))
    return Cloud(points, labels, ["ground", "vegetation", "building"])
