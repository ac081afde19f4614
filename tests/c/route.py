"""Write routes.h, which sends each operator call of a C test through call_operator().

Usage: route.py OUTPUT HEADER...
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "src" / "bindings"))
from generate import find_operators, read_headers, split_parameters


def as_value(c_type, name):
    if c_type.endswith("[]"):
        return f"{{.pointer = (void *){name}, .integer = {name}_count}}"
    if c_type.endswith("*"):
        return f"{{.pointer = (void *){name}}}"
    return f"{{.real = {name}}}" if c_type == "double" else f"{{.integer = {name}}}"


def write_route(number, operator, declarations):
    values = ", ".join(as_value(*parameter) for parameter in split_parameters(declarations))
    return (
        f"static inline sure_status routed_{operator}(sure_context *ctx, {declarations}) {{\n"
        f"  return call_operator({number}, ctx, (const sure_value[]){{{values}}});\n}}\n"
        f"#define sure_{operator} routed_{operator}\n"
    )


if __name__ == "__main__":
    operators = find_operators(read_headers([Path(name) for name in sys.argv[2:]]))
    Path(sys.argv[1]).write_text("".join(write_route(i, *op) for i, op in enumerate(operators)))
