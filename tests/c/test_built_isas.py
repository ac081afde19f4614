"""Which instruction sets a build compiles, with a stand-in for the compiler."""

import shutil
import subprocess

import pytest

from tests.support import ROOT

CMAKE = shutil.which("cmake")
pytestmark = [pytest.mark.any_isa, pytest.mark.skipif(not CMAKE, reason="needs CMake")]

AVX2 = "AVX2 FMA F16C BMI BMI2 POPCNT"
AVX512 = f"{AVX2} AVX512F AVX512VL AVX512BW AVX512DQ"


@pytest.mark.parametrize(
    ("setting", "features", "expected"),
    [
        ("all", AVX2, "baseline;avx2;avx512"),
        ("supported", AVX512, "baseline;avx2;avx512"),
        ("supported", f"{AVX2} AVX512F", "baseline;avx2"),
        ("supported", "POPCNT", "baseline"),
        ("supported", None, "baseline;avx2;avx512"),
        ("native", AVX512, "avx512"),
        ("native", AVX2, "avx2"),
        ("native", "POPCNT", "baseline"),
        ("native", None, "baseline;avx2;avx512"),
        ("avx512", AVX2, "avx512"),
    ],
)
def test_the_choice(setting, features, expected, tmp_path):
    """Without `features`, the compiler does not know -march=native."""
    compiler = tmp_path / "cc"
    answer = f"printf '#define __%s__ 1\\n' {features}" if features else "false"
    compiler.write_text(f"#!/bin/sh\n{answer}\n")
    compiler.chmod(0o755)
    (tmp_path / "ask.cmake").write_text(
        f'cmake_minimum_required(VERSION 3.20)\ninclude("{ROOT}/cmake/isas.cmake")'
    )
    options = [f"-DCMAKE_C_COMPILER={compiler}", f"-DSUREOPS_ISAS={setting}"]
    result = subprocess.run(
        [CMAKE, "-DCMAKE_SYSTEM_PROCESSOR=x86_64", *options, "-P", tmp_path / "ask.cmake"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.split()[-1] == expected
