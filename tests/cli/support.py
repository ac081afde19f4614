import os
import subprocess
import sys
import textwrap

COMMAND = [sys.executable, "-m", "sureops"]


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(source))


def environment(*first_on_path, **variables):
    path = os.pathsep.join([*map(str, first_on_path), *filter(None, sys.path)])
    return {**os.environ, "PYTHONPATH": path, **variables}


def start(command, cwd, env=None):
    options = {"capture_output": True, "text": True, "timeout": 300, "check": False}
    return subprocess.run(command, cwd=cwd, env=env or environment(), **options)


def sureops(*args, cwd, env=None):
    return start([*COMMAND, *map(str, args)], cwd, env)
