"""The `sureops` command. docs/cli.md describes it."""

import argparse
import difflib
import math
import os
import shlex
import sys
from typing import NoReturn

import sureops
from sureops.cli import _options, _run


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
        with_values = set(map(_options.flag, _options.LISTS))
        for i, word in enumerate(argv[1:], start=1):
            starts = word == "--" or word.startswith("-m") or not word.startswith("-")
            if starts and argv[i - 1] not in with_values:
                return argv[:i], argv[i:]
    return argv, []


def _parsers() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(prog="sureops", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"sureops {sureops.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="{run,doctor,enable,disable}")

    def add(name: str, summary: str, usage: str | None = None) -> _Parser:
        return commands.add_parser(
            name, help=summary, description=summary, usage=usage, allow_abbrev=False
        )

    run = add(
        "run",
        "run a program, with sureops in place of the old extensions",
        f"sureops run {_options.USAGE} (script.py | -m module | command) [args ...]",
    )
    _options.add_to(run)

    doctor = add("doctor", "check this installation, or read a cloned repository")
    doctor.add_argument(
        "folder",
        nargs="?",
        metavar="FOLDER",
        help="list this repository's extensions, and the command that runs it",
    )
    doctor.add_argument("--json", action="store_true", help="print the report as JSON")
    doctor.add_argument(
        "--timeout",
        type=_seconds,
        default=30.0,
        metavar="SECONDS",
        help="how long an old extension may take to load (default: 30)",
    )

    enable = add("enable", "serve the stand-ins to plain python, notebooks and pip")
    _options.add_to(enable)
    enable.add_argument(
        "-r",
        "--requirement",
        action="append",
        default=[],
        metavar="FILE",
        help="tell pip the versions that this requirements file pins",
    )
    add("disable", "undo enable")
    return parser, commands.choices


def _check_command(parser: _Parser, commands: list[str], argv: list[str]) -> None:
    if not argv:
        parser.error(f"expected a command: type one of {', '.join(commands)}, or --help")
    first = argv[0]
    if first in (*commands, "-h", "--help", "--version"):
        return
    if "run" in argv and first.startswith("-"):
        argv = [word for i, word in enumerate(argv) if i != argv.index("run")]
    if close := difflib.get_close_matches(first, commands, 1):
        parser.error(f"unknown command {first!r}; type sureops {shlex.join(close + argv[1:])}")
    if os.path.isdir(first):
        parser.error(f"unknown command {first!r}; type sureops doctor {shlex.quote(first)}")
    if argv[1:] or os.path.exists(first):
        parser.error(f"unknown command {first!r}; type sureops run {shlex.join(argv)}")
    parser.error(f"unknown command {first!r}; type one of {', '.join(commands)}")


def _refuse_argument(parser: _Parser, word: str) -> NoReturn:
    flags = [flag for flag in parser.format_help().split() if flag.startswith("--")]
    close = difflib.get_close_matches(word, [flag.rstrip(",") for flag in flags], 1)
    advice = f"type {close[0]}" if close else f"see `{parser.prog} --help`"
    parser.error(f"unknown argument {word!r}; {advice}")


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser, commands = _parsers()
    _check_command(parser, list(commands), argv)
    ours, program = _split_program(argv)
    args, unknown = parser.parse_known_args(ours)
    command = commands[args.command]
    if unknown:
        _refuse_argument(command, unknown[0])
    try:
        if args.command == "run":
            _run.launch(program, _options.chosen(command, args))
        if args.command == "doctor" and args.folder is not None:
            from sureops.cli import _folder

            return _folder.main(args.folder, as_json=args.json)
        if args.command == "doctor":
            from sureops.cli import _doctor  # It imports NumPy, which `run` has no use for.

            return _doctor.main(as_json=args.json, timeout=args.timeout)
        from sureops.cli import _enable

        if args.command == "enable":
            return _enable.enable(_options.chosen(command, args), args.requirement)
        return _enable.disable()
    except _run.MistakeError as error:
        command.error(str(error))
