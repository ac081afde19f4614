"""Video super-resolution with deformable 3D convolutions.

    python examples/video_super_resolution.py             # generated frames
    python examples/video_super_resolution.py clip.mp4    # your own video

A small network sees five shrunken frames and restores the middle one. It trains on the start of
the video, is scored against bicubic enlargement on the end, and saves a picture of both.
"""

import argparse
import itertools
import math
import sys
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from devices import add_device_option
from sureops.torch import DeformConv3d

SCALE = 3
WINDOW = 5  # Frames in, for one frame out.
PATCH = 16  # The side of a training crop, in shrunken pixels.
BATCH = 8
MOST_FRAMES, LONGEST_SIDE = 200, 480
LEAST_FRAMES = 4 * WINDOW


class UnusableVideoError(Exception):
    """The message says why."""


def generated_video(shots: int = 12, frames: int = 10, side: int = 144) -> Tensor:
    """Return [T, H, W] in [0, 1]: shots of striped discs that drift over one another."""
    y, x = torch.meshgrid(torch.arange(side), torch.arange(side), indexing="ij")
    time = torch.arange(frames).view(-1, 1, 1)
    video = torch.full((shots, frames, side, side), 0.5)
    for shot in video:
        pan = torch.randn(2)
        for cy, cx, size, turn, period, shade in torch.rand(24, 6).tolist():
            speed_y, speed_x = (pan + 0.3 * torch.randn(2)).tolist()
            dy, dx = y - cy * side - speed_y * time, x - cx * side - speed_x * time
            across = dy * math.sin(turn * math.pi) + dx * math.cos(turn * math.pi)
            stripes = (3 * torch.sin(across * 2 * math.pi / (7 + 16 * period))).clamp(-1, 1)
            cover = (8 + 24 * size - torch.hypot(dy, dx)).clamp(0, 1)
            shot.lerp_(0.2 + 0.6 * shade + 0.2 * stripes, cover)
    return video.flatten(0, 1)


def read_video(path: Path) -> Tensor:
    """Return the brightness of the first frames as [T, H, W] in [0, 1], shrunk if large."""
    try:
        import av
    except ImportError:
        raise UnusableVideoError("reading a video needs PyAV: pip install av") from None
    frames: list[Tensor] = []
    try:
        with av.open(str(path.resolve())) as container:
            if not container.streams.video:
                raise UnusableVideoError("it has no video stream")
            for frame in itertools.islice(container.decode(video=0), MOST_FRAMES):
                if not frames:
                    shrink = max(1, max(frame.height, frame.width) / LONGEST_SIDE)
                    height, width = round(frame.height / shrink), round(frame.width / shrink)
                gray = frame.reformat(width, height, "gray", interpolation="AREA")
                frames.append(torch.tensor(gray.to_ndarray()))
    except (av.FFmpegError, OSError) as error:
        raise UnusableVideoError(error.strerror) from None
    if len(frames) < LEAST_FRAMES:
        raise UnusableVideoError(f"it needs {LEAST_FRAMES} frames, but has {len(frames)}")
    if min(height, width) < PATCH * SCALE:
        raise UnusableVideoError(
            f"its frames are {width}x{height}, but need {PATCH * SCALE} pixels each way"
        )
    return torch.stack(frames)[:, : height - height % SCALE, : width - width % SCALE] / 255


def bicubic(clips: Tensor) -> Tensor:
    """Enlarge the middle frames of [N, WINDOW, h, w]."""
    middle = clips[:, WINDOW // 2, None]
    enlarged: Tensor = functional.interpolate(middle, scale_factor=SCALE, mode="bicubic")
    return enlarged[:, 0]


class DeformableBlock(nn.Module):
    """A residual block whose taps move within their frames, to follow the motion."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.predict = nn.Conv3d(channels, 27 * 2, (3, 1, 1), padding=(1, 0, 0))
        self.deform = DeformConv3d(channels, channels, 3, padding=1)
        self.mix = nn.Conv3d(channels, channels, 1)
        for parameter in self.predict.parameters():  # Start as an ordinary convolution.
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> Tensor:
        in_frame = self.predict(features).unflatten(1, (27, 2))
        offset = torch.cat([torch.zeros_like(in_frame[:, :, :1]), in_frame], 2).flatten(1, 2)
        change: Tensor = self.mix(functional.leaky_relu(self.deform(features, offset), 0.1))
        return features + change


class Restorer(nn.Module):
    """Adds learned detail to the bicubic enlargement."""

    def __init__(self, channels: int = 16, blocks: int = 2) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv3d(1, channels, 3, padding=1),
            nn.LeakyReLU(0.1),
            *[DeformableBlock(channels) for _ in range(blocks)],
        )
        self.detail = nn.Sequential(
            nn.Conv2d(WINDOW * channels, 2 * channels, 3, padding=1),
            nn.LeakyReLU(0.1),
            nn.Conv2d(2 * channels, SCALE**2, 3, padding=1),
            nn.PixelShuffle(SCALE),
        )

    def forward(self, clips: Tensor) -> Tensor:
        features = self.features(4 * (clips[:, None] - 0.5))
        detail: Tensor = self.detail(features.flatten(1, 2))
        return bicubic(clips) + 0.1 * detail[:, 0]


def shrunken(frames: Tensor) -> Tensor:
    return functional.avg_pool2d(frames, SCALE)


def random_crops(video: Tensor) -> Tensor:
    """Return [BATCH, WINDOW, side, side] at full resolution."""
    sizes = (WINDOW, PATCH * SCALE, PATCH * SCALE)
    crops = []
    for _ in range(BATCH):
        crop = video
        for axis, size in enumerate(sizes):
            crop = crop.narrow(axis, int(torch.randint(video.shape[axis] - size + 1, ())), size)
        crops.append(crop)
    return torch.stack(crops)


def train(model: nn.Module, video: Tensor, steps: int) -> list[float]:
    """Return each step's gain over bicubic enlargement, in dB."""
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    gains = []
    for _ in (progress := trange(steps, desc="training")):
        crops = random_crops(video)
        clips, truth = shrunken(crops), crops[:, WINDOW // 2]
        restored = model(clips)
        optimizer.zero_grad()
        functional.mse_loss(restored, truth).backward()
        optimizer.step()
        schedule.step()
        gains.append(psnr(restored.detach(), truth) - psnr(bicubic(clips), truth))
        progress.set_postfix_str(f"{gains[-1]:+.2f} dB over bicubic", refresh=False)
    return gains


def psnr(frames: Tensor, truth: Tensor) -> float:
    return -10 * math.log10(max(float(functional.mse_loss(frames.clamp(0, 1), truth)), 1e-10))


@torch.no_grad()
def enlarge(model: nn.Module, video: Tensor) -> dict[str, Tensor]:
    """Return the frames that have a whole window around them: enlarged both ways, and true."""
    clips = shrunken(video).unfold(0, WINDOW, 1).movedim(-1, 1)
    return {
        "bicubic": bicubic(clips),
        "deformable": torch.cat([model(batch) for batch in clips.split(4)]),
        "original": video[WINDOW // 2 : -(WINDOW // 2)],
    }


def save_picture(
    frames: dict[str, Tensor], scores: dict[str, float], gains: list[float], path: Path
) -> None:
    figure = Figure(figsize=(16, 4.4), layout="constrained")
    *panels, curve = figure.subplots(1, 4)
    for panel, (name, video) in zip(panels, frames.items(), strict=True):
        top, left = (max(0, size // 2 - 72) for size in video.shape[1:])
        panel.imshow(video[-1, top : top + 144, left : left + 144].numpy(), "gray", vmin=0, vmax=1)
        panel.set_title(f"{name}, {scores[name]:.2f} dB" if name in scores else name)
        panel.set_axis_off()
    curve.plot(gains, linewidth=0.7)
    curve.set(title="training", xlabel="step", ylabel="dB over bicubic")
    figure.suptitle("The centre of a held-out frame")
    figure.savefig(path)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("video", nargs="?", type=Path, help="default: generated frames")
    parser.add_argument("--steps", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("out"), help="default: %(default)s")
    add_device_option(parser)
    options = parser.parse_args(argv)
    if options.steps < 1:
        parser.error("--steps must be at least 1")

    torch.manual_seed(0)
    try:
        video = read_video(options.video) if options.video else generated_video()
        options.out.mkdir(parents=True, exist_ok=True)
    except UnusableVideoError as error:
        sys.exit(f"cannot use {options.video}: {error}")
    except OSError as error:
        sys.exit(f"cannot write to {options.out}: {error.strerror}")

    split = len(video) * 3 // 4
    model, video = Restorer().to(options.device), video.to(options.device)
    gains = train(model, video[:split], options.steps)
    frames = {name: each.cpu() for name, each in enlarge(model, video[split:]).items()}
    scores = {name: psnr(frames[name], frames["original"]) for name in ("bicubic", "deformable")}
    for name, score in scores.items():
        print(f"{name}: {score:.2f} dB PSNR on {len(frames[name])} held-out frames")
    picture = options.out / "video_super_resolution.png"
    save_picture(frames, scores, gains, picture)
    print(f"saved {picture}")


if __name__ == "__main__":
    main()
