"""`sureops enable` and `sureops disable`: the stand-ins for every Python of this environment.

Both touch two entries of site-packages and nothing else: a .pth file, which Python runs as it
starts, and a folder. That folder holds the distributions that pip is to see. It joins sys.path only
if sureops imports, so they vanish when sureops does.
"""

import os
import re
import shutil
import site
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from sureops.cli._options import SWITCHES, flag
from sureops.cli._run import MistakeError
from sureops.compat import _choice, _table
from sureops.compat._metadata import metadata_text

_PACKAGE = "_sureops_enabled"
# Python runs these files in alphabetical order, and another may be what finds sureops.
_PTH = "zz_sureops_enabled.pth"
_PTH_LINE = f"import sys; exec('try: import {_PACKAGE}\\nexcept ImportError: pass')\n"
# A name and its version. A byte order mark may come first, or the dash of a list in YAML.
_PIN = re.compile(r"[^\w#]*([\w.-]+)[^#;]*?(?:===?|<=|~=)\s*(\d[\w.+!]*\w|\d)")
_BOOTSTRAP = '''"""Written by `sureops enable`. `sureops disable` removes this folder and {pth}."""

import os
import sys

try:
    import sureops.compat

    sureops.compat.install(**{options!r})
except Exception:  # Without a working sureops, Python starts as it always did.
    pass
else:
    sys.path.append(os.path.join(__path__[0], "distributions"))
'''


def _site_folders() -> list[Path]:
    """The environment's own, then the user's if Python reads that."""
    users = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder) for folder in (sysconfig.get_path("purelib"), *users)]


def enabled_in() -> list[Path]:
    entries = (_PTH, _PACKAGE)
    return [folder for folder in _site_folders() if any((folder / e).exists() for e in entries)]


def _pins(requirements: list[str]) -> dict[str, str]:
    """Return the versions that requirements files insist on, by normalised name."""
    pins = {}
    for file in requirements:
        try:
            text = Path(file).read_bytes().replace(b"\0", b"").decode(errors="ignore")
        except OSError as error:
            raise MistakeError(f"cannot read {file}: {error.strerror}; type its path") from None
        for found in filter(None, map(_PIN.match, text.splitlines())):
            pins[_table.normalised(found[1])] = found[2]
    return pins


def _distributions(options: dict[str, Any], pins: dict[str, str]) -> dict[str, str]:
    versions = {}
    for row in _table.TABLE:
        is_on = not row.enabled_by or row.name in options.get("replace", ())
        if row.distribution and is_on and row.name not in options.get("keep", ()):
            name, version = row.distribution
            if _choice.is_offered(row):
                versions[name] = pins.get(_table.normalised(name), version)
    return versions


def _write_package(folder: Path, options: dict[str, Any], versions: dict[str, str]) -> None:
    (folder / "__init__.py").write_text(_BOOTSTRAP.format(pth=_PTH, options=options))
    for name, version in versions.items():
        info = folder / "distributions" / f"{_table.normalised(name)}-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(metadata_text(name, version))
        (info / "INSTALLER").write_text("sureops\n")
        files = ("METADATA", "INSTALLER", "RECORD")  # With these, pip can install the real one.
        (info / "RECORD").write_text("".join(f"{info.name}/{file},,\n" for file in files))


def _remove(folder: Path) -> None:
    (folder / _PTH).unlink(missing_ok=True)
    if (folder / _PACKAGE).exists():
        shutil.rmtree(folder / _PACKAGE)


def _cannot_write(error: OSError) -> MistakeError:
    return MistakeError(
        f"cannot change {error.filename}: {error.strerror}; use a virtual environment of your "
        "own, or type sureops run train.py"
    )


def enable(options: dict[str, Any], requirements: list[str]) -> int:
    versions = _distributions(options, _pins(requirements))
    folders = _site_folders()
    folder = next((each for each in folders if os.access(each, os.W_OK)), folders[-1])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=f".{_PACKAGE}") as draft:
            package = Path(draft, _PACKAGE)
            package.mkdir()
            _write_package(package, options, versions)
            _remove(folder)
            package.rename(folder / _PACKAGE)
        (folder / _PTH).write_text(_PTH_LINE)
    except OSError as error:
        raise _cannot_write(error) from None
    print(f"sureops now serves its stand-ins to every program of {sys.executable}.")
    for option in filter(options.get, SWITCHES):
        print(f"{flag(option)} is on for all of them: {SWITCHES[option]}.")
    print(f"pip counts these as installed: {', '.join(map(' '.join, versions.items()))}.")
    print("Restart any notebook kernel that is running. `sureops disable` undoes this.")
    return 0


def disable() -> int:
    folders = enabled_in()
    try:
        for folder in folders:
            _remove(folder)
    except OSError as error:
        raise _cannot_write(error) from None
    print(f"sureops is {'no longer' if folders else 'not'} enabled for {sys.executable}.")
    return 0
