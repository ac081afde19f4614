"""An option changes its whole process, so its checks are programs, each run once.

Every public function of a program is one check. The program imports this file as `support`.
"""

import json
import re
import sys
import traceback
from pathlib import Path


def checks_of(program):
    source = Path(__file__).with_name(program).read_text()
    return re.findall(r"^def ([a-z]\w*)\(\)", source, re.MULTILINE)


def report():
    """Print what each check of the running program returns, or how it fails."""
    main, outcomes = sys.modules["__main__"], {}
    for name in checks_of(Path(main.__file__).name):
        try:
            outcomes[name] = {"result": repr(getattr(main, name)())}
        except Exception:
            outcomes[name] = {"error": traceback.format_exc()}
    print(json.dumps(outcomes))


def outcomes_of(program, *options, cwd):
    from tests.cli.support import sureops

    result = sureops("run", *options, Path(__file__).with_name(program), cwd=cwd)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def result_of(outcomes, check):
    assert "error" not in outcomes[check], outcomes[check]["error"]
    return outcomes[check]["result"]
