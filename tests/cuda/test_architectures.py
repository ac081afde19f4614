"""Which GPUs a build compiles for, with stand-ins for nvcc and nvidia-smi."""

import shutil
import subprocess
from pathlib import Path

import pytest

CMAKE = shutil.which("cmake")
SCRIPT = Path(__file__).parents[2] / "cmake" / "architectures.cmake"
pytestmark = [pytest.mark.any_isa, pytest.mark.skipif(not CMAKE, reason="needs CMake")]


@pytest.mark.parametrize(
    ("setting", "torch_list", "gpus", "expected"),
    [
        ("native", "", "", "60;70;80;90;120"),
        ("native", "", "8.9 8.6 8.6", "86;87"),
        ("native", "9.0a;7.5 8.6+PTX", "8.0", "75;86;90"),
        ("native", "5.0;Turing;Ampere", "", "75;80;86"),
        ("native AUTO", "", "", "60"),
        ("native AUTO", "", "8.0", "80"),
        ("87", "9.0", "8.0", "87"),
    ],
)
def test_the_choice(setting, torch_list, gpus, expected, tmp_path):
    tools = {
        "nvcc": "sm_52 sm_60 sm_61 sm_70 sm_75 sm_80 sm_86 sm_87 sm_90 sm_120",
        "nvidia-smi": gpus,
    }
    for name, answer in tools.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {answer}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "ask.cmake").write_text(
        f'cmake_minimum_required(VERSION 3.20)\ninclude("{SCRIPT}")\nmessage("${{architectures}}")'
    )
    setting, _, wanted = setting.partition(" ")
    options = [f"-DSUREOPS_NVCC={tmp_path / 'nvcc'}", f"-DSUREOPS_CUDA_ARCHITECTURES={setting}"]
    options.append(f"-DSUREOPS_CUDA={wanted or 'ON'}")
    result = subprocess.run(
        [CMAKE, *options, "-P", tmp_path / "ask.cmake"],
        env={"PATH": str(tmp_path), "TORCH_CUDA_ARCH_LIST": torch_list},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stderr.split()[-1] == expected
