"""The `sureops` command. docs/cli.md describes it."""

import argparse
import math
import os
import sys
from typing import NoReturn

import sureops
from sureops.cli import _run


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value <= 3600:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds in (0, 3600]")
    return value


def _split_program(argv: list[str]) -> tuple[list[str], list[str]]:
    """Keep the program's own arguments from argparse, which would drop a `--` among them."""
    if argv[:1] == ["run"]:
        for i, word in enumerate(argv[1:], start=1):
            if word == "--" or word.startswith("-m") or not word.startswith("-"):
                return argv[:i], argv[i:]
    return argv, []


def main(argv: list[str] | None = None) -> int:
    parser = _Parser(prog="sureops", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"sureops {sureops.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="{run,doctor}")

    summary = "run a Python program, with sureops in place of the old extensions"
    usage = "sureops run [--cuda-as-cpu] [--legacy] (script.py | -m module) [args ...]"
    run = commands.add_parser(
        "run", help=summary, description=summary, usage=usage, allow_abbrev=False
    )
    for option, effect in _run.OPTIONS.items():
        run.add_argument(_run.flag(option), action="store_true", help=effect)

    summary = "check this installation, and the old extensions beside it"
    doctor = commands.add_parser("doctor", help=summary, description=summary, allow_abbrev=False)
    doctor.add_argument("--json", action="store_true", help="print the report as JSON")
    doctor.add_argument(
        "--timeout",
        type=_seconds,
        default=30.0,
        metavar="SECONDS",
        help="how long an old extension may take to load (default: 30)",
    )

    ours, program = _split_program(sys.argv[1:] if argv is None else argv)
    args, unknown = parser.parse_known_args(ours)
    if unknown:
        chosen = commands.choices.get(args.command, parser)
        chosen.error(f"unknown argument {unknown[0]!r}; see `{chosen.prog} --help`")
    if args.command is None:
        parser.error("expected a command, run or doctor; see `sureops --help`")
    if args.command == "doctor":
        from sureops.cli import _doctor  # It imports NumPy, which `run` has no use for.

        return _doctor.main(as_json=args.json, timeout=args.timeout)

    if program in ([], ["-m"], ["--"]):
        run.error("expected a script, or -m and a module")
    script = program[program[0] == "--"]
    if not program[0].startswith("-m") and not os.path.exists(script):
        run.error(f"there is no script {script!r} in {os.getcwd()}")
    return _run.launch(program, [option for option in _run.OPTIONS if getattr(args, option)])
