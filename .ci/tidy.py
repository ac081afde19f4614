"""Run clang-tidy on the C files of a build: tidy.py BUILD [PATTERN...].

A kernel file is compiled up to 27 times. A few variants of it, which between them reach both kinds
of dtype and the widest and narrowest instruction set, stand for the rest.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

VARIANT = re.compile(r"(\w+)_(\w+?)_(baseline|avx2|avx512|neon)\.c")
FIRST_CHOICES = ("f32_avx512", "f32_neon", "f32_avx2", "f32", "i64")
EXTRA_VARIANTS = ("rows_f16_baseline.c", "rows_bf16_avx2.c", "rows_i32_avx2.c")


def files_to_check(build: Path) -> list[Path]:
    entries = json.loads((build / "compile_commands.json").read_text())
    paths = sorted({Path(entry["file"]) for entry in entries if entry["file"].endswith(".c")})
    chosen = [p for p in paths if not p.is_relative_to(build) or p.name in EXTRA_VARIANTS]
    variants: dict[str, list[Path]] = {}
    for path in paths:
        if path.is_relative_to(build) and (match := VARIANT.fullmatch(path.name)):
            variants.setdefault(match[1], []).append(path)
    for options in variants.values():
        preferred = (p for choice in FIRST_CHOICES for p in options if f"_{choice}" in p.name)
        chosen.append(next(preferred, options[0]))
    return chosen


def main() -> int:
    build, patterns = Path(sys.argv[1]).resolve(), sys.argv[2:]

    def check(path: Path) -> bool:
        command = [
            "clang-tidy",
            "--quiet",
            "--config-file=.clang-tidy",
            "-p",
            str(build),
            str(path),
        ]
        if path.is_relative_to(build):  # A variant only includes the file that matters.
            command += ["--checks=-bugprone-suspicious-include"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            print(result.stdout, result.stderr, flush=True)
        return result.returncode == 0

    paths = [p for p in files_to_check(build) if any(x in str(p) for x in patterns or [""])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(check, paths))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
