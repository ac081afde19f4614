"""Fail unless auditwheel agrees with the manylinux tag in each wheel's name: audit.py WHEEL..."""

import json
import re
import subprocess
import sys


def glibc_of(tag: str) -> tuple[int, ...] | None:
    match = re.search(r"manylinux_(\d+)_(\d+)_", tag)
    return tuple(map(int, match.groups())) if match else None


def main() -> None:
    for wheel in sys.argv[1:]:
        show = [sys.executable, "-m", "auditwheel", "show", wheel]
        tag = json.loads(subprocess.check_output([*show, "--json"]))["overall_tag"]
        needed, claimed = glibc_of(tag), glibc_of(wheel.rpartition("-")[2])
        if not (needed and claimed and needed <= claimed):
            subprocess.run(show, check=False)
            sys.exit(f"{wheel} is only fit for {tag}")
        print(f"auditwheel accepts {wheel}, as {tag}")


if __name__ == "__main__":
    main()
