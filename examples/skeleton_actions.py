"""Recognise actions from skeletons, with learned shifts as the only operator across time.

The clips are generated: a stick figure of random size, tempo and viewpoint. Half the actions are
the others played backwards, so a network that ignores the order of frames cannot pass 50%.
"""

import argparse
import math
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from devices import add_device_option
from sureops.torch import Shift

FRAMES = 32
# Joint i + 1 hangs from a parent, on a bone of a length and a resting angle from straight down.
BONES = {
    "neck": (0, 0.55, math.pi),
    "head": (1, 0.2, math.pi),
    "left elbow": (1, 0.3, -0.3),
    "left hand": (3, 0.3, -0.3),
    "right elbow": (1, 0.3, 0.3),
    "right hand": (5, 0.3, 0.3),
    "left knee": (0, 0.45, -0.15),
    "left foot": (7, 0.45, -0.1),
    "right knee": (0, 0.45, 0.15),
    "right foot": (9, 0.45, 0.1),
}
# An action, its reverse, and how far it turns some bones.
MOTIONS = [
    ("raise arm", "lower arm", {"right elbow": 2.0, "right hand": 2.5}),
    ("sit down", "stand up", {"left knee": 1.5, "right knee": 1.3, "neck": -0.3}),
    ("bow", "straighten", {"neck": -1.1, "head": -1.4}),
    ("kick", "draw back", {"right knee": 1.2, "right foot": 1.5}),
]
ACTIONS = [name for action, reverse, _ in MOTIONS for name in (action, reverse)]


def generate(count: int) -> tuple[Tensor, Tensor]:
    """Return clips [count, 2, frames, joints] and their labels."""
    labels = torch.arange(count) % len(ACTIONS)
    turns = torch.tensor([[motion[2].get(bone, 0.0) for bone in BONES] for motion in MOTIONS])
    middle, tempo, reach, size, width = torch.rand(5, count, 1, 1)
    time = (torch.linspace(0, 1, FRAMES)[:, None] - 0.3 - 0.4 * middle) * (8 + 12 * tempo)
    progress = torch.sigmoid(time * (1 - 2 * (labels % 2))[:, None, None])
    angles = progress * (0.6 + 0.5 * reach) * turns[labels // 2, None]
    angles += 0.15 * torch.randn(count, 1, len(BONES))

    joints = [torch.zeros(count, 2, FRAMES)]
    for (parent, length, rest), angle in zip(BONES.values(), angles.unbind(2), strict=True):
        across, down = (rest + angle).sin() * (0.6 + 0.4 * width[:, 0]), (rest + angle).cos()
        joints.append(joints[parent] + length * torch.stack([across, -down], dim=1))
    clips = torch.stack(joints, dim=3) * (0.8 + 0.4 * size[..., None])
    return clips + 0.02 * torch.randn_like(clips), labels


class Block(nn.Module):
    """Mixes joints, then channels between two learned shifts in time."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.graph = nn.Parameter(torch.eye(len(BONES) + 1))
        self.temporal = nn.Sequential(
            Shift(channels),
            nn.Conv2d(channels, channels, 1),
            nn.ReLU(),
            Shift(channels, stride),
            nn.BatchNorm2d(channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.temporal(x @ self.graph) + x[:, :, :: self.stride])


def network(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(2, channels, 1),
        nn.BatchNorm2d(channels),
        nn.ReLU(),
        *[Block(channels, stride) for stride in (2, 2, 1)],
        nn.AdaptiveAvgPool2d((1, None)),
        nn.Flatten(),
        nn.Linear(channels * (len(BONES) + 1), len(ACTIONS)),
    )


@torch.no_grad()
def predict(model: nn.Module, clips: Tensor) -> Tensor:
    scores: Tensor = model.eval()(clips)
    return scores.argmax(dim=1)


def train(
    model: nn.Module, steps: int, batch: int, clips: Tensor, labels: Tensor
) -> dict[int, float]:
    """Return the accuracy on the held-out `clips` after some of the steps."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, nesterov=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    history = {0: (predict(model, clips) == labels).float().mean().item()}
    for step in (bar := tqdm(range(1, steps + 1), desc="training")):
        inputs, targets = (tensor.to(clips.device) for tensor in generate(batch))
        loss = nn.functional.cross_entropy(model.train()(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 20 == 0 or step == steps:
            history[step] = (predict(model, clips) == labels).float().mean().item()
            bar.set_postfix(loss=f"{loss.item():.3f}", accuracy=f"{history[step]:.1%}")
    return history


def draw(clips: Tensor, guesses: Tensor, history: dict[int, float], path: Path) -> None:
    figure = Figure(figsize=(13, 5), layout="constrained")
    grid = figure.add_gridspec(2, len(MOTIONS) + 2)
    for i, action in enumerate(ACTIONS):
        axes = figure.add_subplot(grid[i % 2, i // 2], aspect="equal", xlim=(-1, 1), ylim=(-1.2, 1))
        axes.set_title(f"{action}\npredicted: {ACTIONS[guesses[i]]}", fontsize=10)
        axes.set_axis_off()
        for frame in range(3, FRAMES, 4):  # Later frames are darker.
            for joint, (parent, _, _) in enumerate(BONES.values(), start=1):
                x, y = clips[i, :, frame, [parent, joint]].tolist()
                axes.plot(x, y, color="C0", alpha=(frame / FRAMES) ** 2 * 0.9 + 0.1)
    axes = figure.add_subplot(
        grid[:, -2:], xlabel="step", ylabel="held-out accuracy", ylim=(0, 1.02)
    )
    axes.plot(list(history), list(history.values()), marker="o")
    axes.axhline(1 / len(ACTIONS), color="grey", linestyle=":", label="chance")
    axes.axhline(0.5, color="grey", linestyle="--", label="limit without the order of frames")
    axes.legend(loc="lower right")
    figure.savefig(path)


def main(argv: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--channels", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    add_device_option(parser)
    parser.add_argument("--out", type=Path, default=Path("out/skeleton_actions"))
    args = parser.parse_args(argv)
    if min(args.steps, args.batch, args.channels) < 1:
        parser.error("--steps, --batch and --channels must be at least 1")
    args.out.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(args.seed)
    clips, labels = (tensor.to(args.device) for tensor in generate(256))
    model = network(args.channels).to(args.device)
    history = train(model, args.steps, args.batch, clips, labels)
    torch.save(model.state_dict(), args.out / "model.pt")
    draw(clips.cpu(), predict(model, clips).cpu(), history, args.out / "actions.png")
    print(f"held-out accuracy {history[args.steps]:.1%}; chance is {1 / len(ACTIONS):.1%}")
    print(f"wrote actions.png and model.pt to {args.out}")
    return history[args.steps]


if __name__ == "__main__":
    main()
