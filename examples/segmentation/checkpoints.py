"""A trained model in a file, with the names of its classes."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from segmentation.cloud import CloudError

# Makes an untrained model for this many classes.
Architecture = Callable[[int], nn.Module]


def save_model(path: Path, model: nn.Module, classes: list[str]) -> None:
    """This moves the model to the CPU."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"classes": classes, "state_dict": model.cpu().state_dict()}, path)


def load_model(path: Path, architecture: Architecture) -> tuple[nn.Module, list[str]]:
    """Return a saved model and the names of its classes."""
    if not path.is_file():
        raise CloudError(f"there is no saved model at {path}; first train one on a labelled cloud")
    try:
        saved = torch.load(path, "cpu", weights_only=True)
        model = architecture(len(saved["classes"]))
        model.load_state_dict(saved["state_dict"])
    except Exception:  # Unpickling raises whatever it runs into.
        raise CloudError(f"{path} is damaged, or is not a model of this example") from None
    return model.eval(), saved["classes"]
