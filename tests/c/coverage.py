"""Print the branch coverage of each source file: llvm-cov export ... | coverage.py [PATTERN...].

A kernel file is compiled for many dtypes and instruction sets. A branch counts as taken if any of
them took it. One inside a macro, such as SURE_TRY, counts once for each use of the macro.
With patterns, the branches never taken are listed for the files that match.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

EXPANSION = 1
OURS = re.compile(r".*(src/(?:runtime|check|algo|ops)/.*)")


def branches_of(function):
    """Yield (file, place, taken). A place is a line and column, then those within macros."""
    expansions = {r[6]: r for r in function["regions"] if r[7] == EXPANSION}
    for line, column, _, end, if_true, if_false, file, *_ in function["branches"]:
        place = (line, column, end)
        while file in expansions:
            place = (*expansions[file][:2], *place)
            file = expansions[file][5]
        if match := OURS.fullmatch(function["filenames"][file]):
            yield match[1], (*place, True), if_true > 0
            yield match[1], (*place, False), if_false > 0


def print_row(name, taken):
    print(f"{name:44} {sum(taken):5} of {len(taken):5} {sum(taken) / len(taken):7.1%}")


def print_missing(name, branches):
    lines = Path(name).read_text().splitlines()
    for line, column, *_, outcome in sorted(p for p, taken in branches.items() if not taken):
        print(f"    {line}: never {outcome}: {lines[line - 1][column - 1 :]}")


def main():
    files = defaultdict(lambda: defaultdict(bool))
    for function in json.load(sys.stdin)["data"][0]["functions"]:
        for name, place, taken in branches_of(function):
            files[name][place] |= taken
    for name, branches in sorted(files.items()):
        print_row(name, branches.values())
        if any(pattern in name for pattern in sys.argv[1:]):
            print_missing(name, branches)
    print_row("all branches", [t for branches in files.values() for t in branches.values()])


if __name__ == "__main__":
    main()
