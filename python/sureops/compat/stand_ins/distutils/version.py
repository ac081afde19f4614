"""Compares versions part by part, with runs of digits as numbers."""

import functools
import re

__all__ = ["LooseVersion"]


@functools.total_ordering
class LooseVersion:
    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        self.version = [int(part) if part.isdecimal() else part for part in parts]

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"LooseVersion ({self.vstring!r})"

    def __eq__(self, other: object) -> bool:
        other = LooseVersion(other) if isinstance(other, str) else other
        return self.version == other.version if isinstance(other, LooseVersion) else NotImplemented

    def __lt__(self, other: object) -> bool:
        other = LooseVersion(other) if isinstance(other, str) else other
        return self.version < other.version if isinstance(other, LooseVersion) else NotImplemented
