"""`make gpu-code`: reads the machine code of libsureops_cuda.so, for what only it can show.

No kernel may spill registers. A kernel whose name matches a pattern in WIDE_LOADS, of a
tests/FAMILY/budgets.py, must have a load of 16 bytes. Planted faults show that both are noticed.
"""

import os
import re
import site
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

PLANTED = """
extern "C" __global__ void __launch_bounds__(1024, 2) spilling(volatile float *x) {
  float held[64];
#pragma unroll
  for (int i = 0; i < 64; i++) held[i] = x[threadIdx.x];
#pragma unroll
  for (int i = 0; i < 64; i++) x[threadIdx.x] = held[i];
}
extern "C" __global__ void narrow(float *to, const float *from) { *to = *from; }
extern "C" __global__ void wide(float4 *to, const float4 *from) { *to = *from; }
"""


def output_of(*command, text=None):
    tools = [
        str(path) for folder in site.getsitepackages() for path in Path(folder).glob("nvidia/*/bin")
    ]
    environment = os.environ | {"PATH": os.pathsep.join([os.environ["PATH"], *tools])}
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, env=environment, check=False
    )
    if result.returncode:
        sys.exit(f"{command[0]} failed: {result.stderr}")
    return result.stdout


def faults_in(binary, patterns):
    """Return a line for each fault, and the number of kernels."""
    sections = re.split(
        r"^\.nv\.info\.(\S+)$", output_of("cuobjdump", "-elf", binary), flags=re.MULTILINE
    )
    notes = dict(zip(sections[1::2], sections[2::2], strict=True))
    names = dict(zip(notes, output_of("c++filt", text="\n".join(notes)).splitlines(), strict=True))
    faults = [f"spills registers: {names[key]}" for key in notes if "SpillRefill" in notes[key]]

    hot = [key for key in notes if any(re.search(pattern, names[key]) for pattern in patterns)]
    listing = output_of("cuobjdump", "-sass", "-fun", ",".join(hot), binary) if hot else ""
    parts = re.split(r"Function : (\S+)", listing)
    code = dict(zip(parts[1::2], parts[2::2], strict=True))
    faults += [
        f"has no wide load: {names[key]}" for key in hot if not re.search(r"LDG\S*\.128", code[key])
    ]
    unmatched = [
        pattern for pattern in patterns if not any(re.search(pattern, names[key]) for key in hot)
    ]
    return faults + [f"no kernel is named {pattern}" for pattern in unmatched], len(notes)


def check_planted_faults():
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "planted.cu"), Path(folder, "planted.cubin")
        source.write_text(PLANTED)
        output_of("nvcc", "-arch=sm_90", "-cubin", source, "-o", binary)
        found, _ = faults_in(binary, ["narrow", "wide", "gone"])
    expected = ["spills registers: spilling", "has no wide load: narrow", "no kernel is named gone"]
    assert found == expected, found


def main(library):
    check_planted_faults()
    families = [path.parent.name for path in Path(__file__).parents[1].glob("*/budgets.py")]
    modules = [import_module(f"tests.{family}.budgets") for family in sorted(families)]
    patterns = [pattern for module in modules for pattern in getattr(module, "WIDE_LOADS", ())]
    faults, count = faults_in(library, patterns)
    print(*faults, f"{count} kernels, {len(faults)} faults; the planted ones were caught", sep="\n")
    return int(bool(faults) or not count)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
