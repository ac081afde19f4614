"""The options that `run` and `enable` share. Each is a keyword of compat.install()."""

import argparse
from typing import Any

from sureops.compat import _table

SWITCHES = {
    "cuda_as_cpu": "whatever asks for a CUDA device gets the CPU",
    "legacy": "calls that Python, NumPy, PyTorch and others have removed work again",
    "accelerate": "slow code in PyG, torchvision, transformers and mmcv runs on sureops",
    "report": "as the program ends, it lists what --accelerate replaced",
}
LISTS = {
    "keep": "never serve the stand-in NAME",
    "replace": "serve NAME even if a working package, or a module of your own, has that name",
}
USAGE = "[--cuda-as-cpu] [--legacy] [--accelerate [--report]] [--keep NAME] [--replace NAME]"


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _stand_ins(text: str) -> list[str]:
    names = []
    for name in text.split(","):
        row = _table.named(name.strip())
        if row is None:
            choices = ", ".join(each.name for each in _table.TABLE)
            raise argparse.ArgumentTypeError(
                f"there is no stand-in {name!r}; type one of {choices}"
            )
        names.append(row.name)
    return names


def add_to(parser: argparse.ArgumentParser) -> None:
    for option, effect in SWITCHES.items():
        parser.add_argument(flag(option), action="store_true", help=effect)
    for option, effect in LISTS.items():
        parser.add_argument(
            flag(option), action="extend", type=_stand_ins, metavar="NAME", help=effect
        )


def chosen(parser: argparse.ArgumentParser, args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of the options that were given."""
    for name in set(args.keep or ()) & set(args.replace or ()):
        parser.error(f"{name} is both kept and replaced; type --keep {name} or --replace {name}")
    if args.report and not args.accelerate:
        parser.error("--report lists what --accelerate replaced; type --accelerate --report")
    return {option: getattr(args, option) for option in SWITCHES | LISTS if getattr(args, option)}
