"""Counts what was replaced, and why the rest was not."""

import sys

REPLACED = "replaced"
_counts: dict[tuple[str, str], int] = {}


def record(name: str, outcome: str) -> None:
    _counts[name, outcome] = _counts.get((name, outcome), 0) + 1


def outcomes(*, reset: bool = False) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    for (name, outcome), count in sorted(_counts.copy().items()):
        found.setdefault(name, {})[outcome] = count
    if reset:
        _counts.clear()
    return found


def show() -> None:
    """Print the counts. A process without PyTorch, such as a launcher, has nothing to say."""
    if "torch" not in sys.modules:
        return
    lines = [
        "sureops: --accelerate met " + ("these calls:" if _counts else "no call that it knows")
    ]
    for name, counts in outcomes().items():
        replaced = f"{counts.pop(REPLACED, 0)} replaced"
        kept = [f"{count} kept ({reason})" for reason, count in counts.items()]
        lines.append(f"  {name}: {', '.join([replaced, *kept])}")
    print("\n".join(lines), file=sys.stderr)
