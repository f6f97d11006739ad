"""Makes docs/api.md from the docstrings: `python -m tests.api_reference`."""

import inspect
from importlib import import_module
from pathlib import Path

import exactfd

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MODULES = ["", ".certificates", ".formats", ".symbolic", ".strategies", ".intrinsic", ".intrinsic.calculus"]
NETWORK_MEMBERS = [
    *("__call__", "architecture_bound", "domain", "from_torch", "graph"),
    *("random", "save", "to_json", "with_output_relu"),
]
HEAD = """# API reference

Each public name, with its arguments and the first paragraph of its docstring. `help(name)` gives the rest.
`python -m tests.api_reference` makes this page, and a test fails if it is out of date.
"""


class Source(str):
    """A default as it would be typed."""

    def __repr__(self):
        return self


def arguments(function):
    plain = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self":
            continue
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, str | int | float | tuple | None):
            default = Source("...")
        plain.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(plain))


def summary(thing):
    paragraph = (inspect.getdoc(thing) or "").split("\n\n")[0]
    return " ".join(paragraph.split())


def entry(name, thing):
    is_result = inspect.isclass(thing) and thing not in (exactfd.Network, exactfd.Builder)
    call = "" if is_result or not callable(thing) else arguments(thing)
    assert summary(thing) and ">>>" not in summary(thing), f"{name} has no summary"
    return f"- `{name}{call}`: {summary(thing)}"


def module_entries(module):
    lines = []
    for name in sorted(module.__all__, key=str.lower):
        thing = getattr(module, name)
        if module is exactfd or getattr(exactfd, name, None) is not thing:
            lines.append(entry(name, thing))
    return lines


def member_entries(kind):
    return [entry(name, getattr(kind, name)) for name in NETWORK_MEMBERS]


def page():
    sections = {}
    for suffix in MODULES:
        sections[f"exactfd{suffix}"] = module_entries(import_module(f"exactfd{suffix}"))
        if not suffix:
            sections["exactfd.Network"] = member_entries(exactfd.Network)
    return HEAD + "".join(f"\n## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items())


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
