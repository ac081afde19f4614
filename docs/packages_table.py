"""Rewrites the table of docs/packages.md from the stand-ins' own: python docs/packages_table.py."""

from pathlib import Path

from sureops.compat._table import TABLE, StandIn

PAGE = Path(__file__).with_name("packages.md")
HEADER = "| The program asks for | From | Notes |\n|---|---|---|\n"


def _row(row: StandIn) -> str:
    asked = [f"`{name}`" for name in row.imports]
    asked += [f'`load("{name}")`' for name, _ in row.loads]
    notes = [
        row.distribution and f"Reports version {row.distribution[1]}.",
        row.partial and "A working original is kept.",
        row.private and "Only for your own code.",
        row.enabled_by == "legacy" and "Needs `--legacy`.",
        row.enabled_by == "replace" and f"Needs `--replace {row.name}`.",
    ]
    return f"| {', '.join(asked)} | {row.origin} | {' '.join(filter(None, notes))} |\n"


def page() -> str:
    """Return the page with a fresh table, which is its end."""
    rows = sorted(TABLE, key=lambda row: row.name.lstrip("_").lower())
    return PAGE.read_text().partition(HEADER)[0] + HEADER + "".join(map(_row, rows))


if __name__ == "__main__":
    PAGE.write_text(page())
