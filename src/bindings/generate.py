"""Write the table that table.h declares, from the public headers.

Usage: generate.py OUTPUT HEADER...
"""

import re
import sys
from pathlib import Path

MAX_PARAMETERS = 24

# A C type, its sure_parameter_kind, and how a sure_value `{v}` is passed.
KINDS = {
    "const sure_tensor *": ("INPUT", "{v}.pointer"),
    "const sure_host_tensor *": ("HOST_INPUT", "{v}.pointer"),
    "sure_tensor *": ("OUTPUT", "{v}.pointer"),
    "int64_t": ("INTEGER", "{v}.integer"),
    "const int64_t *": ("OPTIONAL_INTEGER", "{v}.pointer"),
    "double": ("REAL", "{v}.real"),
    "bool": ("FLAG", "{v}.integer != 0"),
    "const int64_t[]": ("INTEGER_LIST", "{v}.pointer, {v}.integer"),
    "const double[]": ("REAL_LIST", "{v}.pointer, {v}.integer"),
    "const sure_tensor[]": ("INPUT_LIST", "{v}.pointer, {v}.integer"),
}


def find_enums(source: str) -> dict[str, list[str]]:
    """Map sure_reduce to ["sum", ...], for members named SURE_REDUCE_SUM and so on."""
    return {
        name: [member.lower() for member in re.findall(rf"\b{name.upper()}_(\w+)", body)]
        for body, name in re.findall(r"typedef enum \w* ?\{(.*?)\} (\w+);", source)
    }


def split_parameters(declarations: str) -> list[tuple[str, str]]:
    """Return (type, name) pairs, without the counts of lists."""
    declarations = re.sub(r"(\w+)\[\], int64_t \1_count", r"\1[]", declarations)
    return [
        (c_type.strip() + brackets, name)
        for c_type, name, brackets in re.findall(r"([^,]*?)(\w+)(\[\])?(?:,|$)", declarations)
    ]


def write_operator(operator: str, declarations: str, enums: dict[str, list[str]]) -> str:
    rows, arguments = [], []
    for i, (c_type, name) in enumerate(split_parameters(declarations)):
        if enums.get(c_type):
            choices = "".join(f'"{choice}", ' for choice in enums[c_type])
            rows.append(f'{{"{name}", SURE_CHOICE, (const char *const[]){{{choices}NULL}}}}')
            arguments.append(f"({c_type})v[{i}].integer")
        elif c_type in KINDS and i < MAX_PARAMETERS:
            kind, passing = KINDS[c_type]
            rows.append(f'{{"{name}", SURE_{kind}, NULL}}')
            arguments.append(passing.format(v=f"v[{i}]"))
        else:
            sys.exit(f"sure_{operator}: cannot bind '{c_type} {name}'; see src/bindings/table.h")
    return (
        f"static const sure_parameter {operator}_parameters[] = {{{', '.join(rows)}}};\n"
        f"static sure_status call_{operator}(sure_context *ctx, const sure_value *v) {{\n"
        f"  return sure_{operator}(ctx, {', '.join(arguments)});\n}}\n"
    )


def read_headers(headers: list[Path]) -> str:
    source = " ".join(header.read_text() for header in headers if header.name != "core.h")
    return " ".join(re.sub(r"/\*.*?\*/", "", source, flags=re.DOTALL).split())


def find_operators(source: str) -> list[tuple[str, str]]:
    """Return (name, the declarations of its parameters) pairs, in the order of the table."""
    return re.findall(r"SURE_API sure_status sure_(\w+)\( ?sure_context \*ctx, (.*?)\);", source)


def write_table(headers: list[Path]) -> str:
    source = read_headers(headers)
    enums, operators = find_enums(source), find_operators(source)
    family = {name: h.stem for h in headers for name, _ in find_operators(read_headers([h]))}
    entries = "".join(
        f'  {{"{name}", "{family[name]}", {len(split_parameters(declarations))}, '
        f"{name}_parameters, call_{name}}},\n"
        for name, declarations in operators
    )
    return (
        '#include "bindings/table.h"\n'
        + "".join(write_operator(name, declarations, enums) for name, declarations in operators)
        + f"const sure_binding sure_bindings[] = {{\n{entries}}};\n"
        + f"const int sure_binding_count = {len(operators)};\n"
    )


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(write_table([Path(name) for name in sys.argv[2:]]))
