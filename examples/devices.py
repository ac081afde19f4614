"""The examples' `--device` option."""

import argparse
import os

import torch


def usable_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        if name == "cuda" and torch.cuda.is_available():  # Under torchrun, a GPU for each rank.
            rank = int(os.environ.get("LOCAL_RANK", "0"))
            device = torch.device(name, rank % torch.cuda.device_count())
        torch.zeros(1, device=device).item()
    except Exception as error:  # Each back end has its own way to say that it is absent.
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise argparse.ArgumentTypeError(f"cannot use {name!r}: {reason}") from None
    return device


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        type=usable_device,
        default=default_device(),
        help="such as cpu or cuda:1; by default, a GPU if there is one",
    )
