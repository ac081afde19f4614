"""Writes a C program that builds only with headers and a library that keep a release's API."""

import re

_PREAMBLE = """\
/* The C interface of release {version}, as tests/release/record.py wrote it. This compiles only if
 * the headers still agree with it, and links only if the library exports every function. */
{includes}

#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define SAME_SIZE(type) _Static_assert(sizeof(type) == sizeof(struct released_##type), #type)
#define SAME_FIELD(type, field) \\
  _Static_assert(offsetof(type, field) == offsetof(struct released_##type, field) && \\
                 SAME_TYPE(((type *)0)->field, ((struct released_##type *)0)->field), #field)
#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name)
"""
_MAIN = """
int main(void) {{
  void (*volatile functions[])(void) = {{{functions}}};
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
    if (!functions[i]) return 1;
  return 0;
}}
"""


def _enum(body):
    value = -1
    for member in filter(None, map(str.strip, body.split(","))):
        name, _, given = map(str.strip, member.partition("="))
        value = int(given, 0) if given else value + 1
        if not name.endswith("_COUNT"):  # That grows with the enum.
            yield f"SAME_VALUE({name}, {value});"


def _struct(name, body):
    yield f"struct released_{name} {{{body}}};"
    yield f"SAME_SIZE({name});"
    for declaration in body.split(";")[:-1]:
        pointer = re.search(r"\(\*(\w+)\)", declaration)
        for field in (
            [pointer[1]] if pointer else re.findall(r"(\w+)(?:\[\w+\])?\s*(?:,|$)", declaration)
        ):
            yield f"SAME_FIELD({name}, {field});"


def program(include, version):
    headers = [include / "sureops.h", *sorted(include.glob("sureops/*.h"))]
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    includes = "\n".join(f"#include <{path.relative_to(include)}>" for path in headers)
    lines = [_PREAMBLE.format(version=version, includes=includes)]
    for name, value in re.findall(r"^#define (SURE_\w+) (.*)", text, flags=re.M):
        if value.isdigit():
            lines.append(f"SAME_VALUE({name}, {value});")
        elif (check := f"#ifndef {name}\n#error {name} is gone\n#endif") not in lines:
            lines.append(check)
    text = " ".join(re.sub(r"^#.*", "", text, flags=re.M).split())
    for kind, name, body in re.findall(r"typedef (enum|struct) (\w+) \{(.*?)\}", text):
        lines += ["", f"typedef {kind} {name} {name};"]
        lines += _enum(body) if kind == "enum" else _struct(name, body)
    # C lets a typedef or a function be declared again, but only with the same type.
    lines += ["", *re.findall(r"typedef [^{;]*;", text), ""]
    functions = re.findall(r"SURE_API ([^;]*;)", text)
    names = (re.search(r"(\w+)\(", function)[1] for function in functions)
    main = _MAIN.format(functions="".join(f"(void (*)(void)){name}, " for name in names))
    return "\n".join([*lines, *functions, main])
