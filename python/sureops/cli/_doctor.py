"""`sureops doctor`: what is installed, and whether it gives right answers."""

import dataclasses
import json
import platform
import sys
import textwrap
import warnings
from functools import partial
from typing import Any

import numpy as np

import sureops
from sureops._answers import Backend, answers_of, call_numpy, call_torch, check_family, families
from sureops.cli._enable import enabled_in
from sureops.cli._extensions import probe_extensions
from sureops.compat._table import TABLE

Report = dict[str, Any]


def _device_report(device: str, name: str, path: str, reason: str, backend: Backend) -> Report:
    outcomes = {family: check_family(family, backend) for family in families()}
    return {"device": device, "name": name, "path": path, "reason": reason, "families": outcomes}


def _torch_devices() -> dict[str, str]:
    import torch

    devices = {"cpu": platform.machine()}
    for kind in ("cuda", "xpu"):
        module = getattr(torch, kind)
        for i in range(module.device_count() if module.is_available() else 0):
            try:
                devices[f"{kind}:{i}"] = module.get_device_name(i)
            except RuntimeError as error:
                devices[f"{kind}:{i}"] = f"PyTorch cannot open it: {error}"
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    return devices


def _examine_device(device: str, name: str, path: str, reason: str) -> Report:
    """Try the kernels themselves, whatever an earlier self-check found, and renew its verdicts."""
    import torch

    from sureops._torch import self_check

    with (
        self_check.suspended(),
        torch.autograd.set_multithreading_enabled(False),  # So that backward stays in this thread.
        warnings.catch_warnings(record=True),  # The report says which path the device takes.
    ):
        report = _device_report(device, name, path, reason, partial(call_torch, device))
    for family, outcome in report["families"].items() if path == "cuda" else ():
        if outcome == "ok":
            verdict = self_check.Verdict(passed=len(answers_of(family)))
            self_check.remember(torch.device(device).index, family, verdict)
    return report


def _examine_torch(report: Report) -> None:
    try:
        import torch
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        problem = "not installed" if is_absent else f"does not import: {error}"
        report["torch"] = {"version": None, "cuda": None, "threads": None, "problem": problem}
        return
    report["torch"] = {
        "version": str(torch.__version__),
        "cuda": torch.version.cuda,
        "threads": torch.get_num_threads(),
        "problem": None,
    }
    try:
        from sureops.torch import device_path
    except Exception as error:
        report["faults"].append(
            f"sureops.torch, which needs PyTorch 2.4 or later, does not import: {error!r}"
        )
        return
    for device, name in _torch_devices().items():
        path, reason = device_path(device)
        report["devices"].append(_examine_device(device, name, path, reason))


def examine(timeout: float) -> Report:
    report: Report = {
        "sureops": {"version": sureops.__version__, "location": sureops.__path__[0]},
        "python": {"version": platform.python_version(), "executable": sys.executable},
        "platform": platform.platform(),
        "numpy": {"version": np.__version__, "threads": sureops.get_num_threads()},
        "isa": {"used": sureops.isa(), "available": sureops.available_isas()},
        "devices": [_device_report("numpy", platform.machine(), "cpu", "", call_numpy)],
        "faults": [],
    }
    _examine_torch(report)
    if sureops.isa() is None:  # Then every call fails, for this one reason.
        choices = ", ".join(sureops.available_isas())
        report["faults"].append(f"SUREOPS_ISA must be unset or one of: {choices}")
    else:
        report["faults"] += [
            f"{family} on {device['device']}: {outcome}"
            for device in report["devices"]
            for family, outcome in device["families"].items()
            if outcome != "ok"
        ]
    report["stand_ins"] = [row.name for row in TABLE]
    report["enabled"] = bool(enabled_in())
    report["extensions"] = [dataclasses.asdict(found) for found in probe_extensions(timeout)]
    report["ok"] = not report["faults"]
    return report


def _describe(report: Report) -> list[str]:
    torch, numpy, isa = report["torch"], report["numpy"], report["isa"]
    build = f"CUDA {torch['cuda']}" if torch["cuda"] else "no CUDA"
    pytorch = torch["problem"] or f"{torch['version']}, {build}, threads: {torch['threads']}"
    lines = [
        f"sureops  {report['sureops']['version']}, in {report['sureops']['location']}",
        f"Python   {report['python']['version']}, {report['python']['executable']}",
        f"System   {report['platform']}",
        f"CPU      uses {isa['used'] or 'no instruction set'} (has {', '.join(isa['available'])})",
        f"NumPy    {numpy['version']}, threads: {numpy['threads']}",
        f"PyTorch  {pytorch}",
        "",
        "Known answers",
    ]
    for device in report["devices"]:
        reason = f": {device['reason']}" if device["reason"] else ""
        lines.append(f"  {device['device']} ({device['name']}), path {device['path']}{reason}")
        outcomes = device["families"].items()
        lines.append(
            "    " + ", ".join(f"{f} {'ok' if o == 'ok' else 'FAILS'}" for f, o in outcomes)
        )

    served_to = "every program" if report["enabled"] else "programs under `sureops run`"
    names = ", ".join(report["stand_ins"])
    lines += ["", f"Served to {served_to}"]
    lines += textwrap.wrap(names, 80, initial_indent="  ", subsequent_indent="  ")
    lines += ["", "Old extensions" if report["extensions"] else "No old extension is installed."]
    for extension in report["extensions"]:
        lines.append(f"  {extension['name']} {extension['status']} ({extension['location']})")
        lines += [f"    {k}: {extension[k]}" for k in ("detail", "cause", "fix") if extension[k]]
    verdict = "sureops works." if report["ok"] else "sureops does NOT work here:"
    return [*lines, "", verdict, *[f"  {fault}" for fault in report["faults"]]]


def main(*, as_json: bool, timeout: float) -> int:
    report = examine(timeout)
    print(json.dumps(report, indent=2) if as_json else "\n".join(_describe(report)))
    return 0 if report["ok"] else 1
