"""Text with LaTeX between dollar signs, as plain text for a terminal and as HTML for the report."""

import re
from html import escape

_FORMULA = re.compile(r"(\$\$.+?\$\$|\$.+?\$)", re.DOTALL)
_SCRIPT = re.compile(r"(?<=[^\s_^])([_^])(?:\(([^()]*)\)|(ID\(\w\)|[-\N{MINUS SIGN}]?[^\W_]+))")
_IN_WORDS = {
    "le": "<=",
    "ge": ">=",
    "ne": "!=",
    "to": "->",
    "approx": "~",
    "circ": "o",
    "cdot": ".",
    "infty": "inf",
    "int": "integral",
    "ldots": "...",
    "varepsilon": "eps",
    "partial": "d",
    "nabla": "grad",
    "left": "",
    "right": "",
}


def plain(text: str) -> str:
    r"""Other commands, such as \sum and \sigma, become their names.

    >>> plain(r"If $n \ge 2$, it is $1 - \frac{n+1}{4^n}$ in $\mathbb{R}^{n_0}$.")
    'If n >= 2, it is 1 - (n+1)/(4^n) in R^n_0.'
    """
    return _FORMULA.sub(lambda formula: _plain_formula(formula[0].strip("$")), text)


def _plain_formula(latex: str) -> str:
    text = re.sub(r"\\(?:mathbb|mathrm)\{([^{}]*)\}", r"\1", latex)
    text = re.sub(r"\\langle\s*(.*?)\s*\\rangle", r"<\1>", text)
    text = text.replace(r"\,", " ")
    text = re.sub(r"\\([A-Za-z]+)", lambda command: _IN_WORDS.get(command[1], command[1]), text)
    text = text.replace("frac{", "{").replace("}{", "}/{")
    text = re.sub(r"\{(\w+|\([^(){}]*\))\}", r"\1", text)  # these need no brackets
    text = text.replace("{", "(").replace("}", ")")
    return " ".join(text.split())


def typeset(text: str) -> str:
    """HTML with MathML, which browsers set without scripts. Double dollar signs give a line of its own."""
    from latex2mathml.converter import convert

    parts = []
    for i, part in enumerate(_FORMULA.split(text)):
        if i % 2 == 0:
            parts.append(escape(part))
            continue
        display = "block" if part.startswith("$$") else "inline"
        mathml = convert(part.strip("$"), display=display)
        mathml = mathml.replace(
            '<mo stretchy="false">&#x0007C;</mo>', "<mi>|</mi>"
        )  # else it is spaced as "divides"
        parts.append(re.sub(r' xmlns="[^"]*"', "", mathml))
    return "".join(parts)


def with_scripts(html: str) -> str:
    """Escaped text, with the subscripts and powers of plain formulas set as such.

    >>> with_scripts("n_(i+1) &lt;= w^2_j1")
    'n<sub>i+1</sub> \N{LESS-THAN OR EQUAL TO} w<sup>2</sup><sub>j1</sub>'
    """

    def raised_or_lowered(script: re.Match[str]) -> str:
        tag = "sub" if script[1] == "_" else "sup"
        return f"<{tag}>{script[2] or script[3]}</{tag}>"

    html = html.replace("&lt;=", "\N{LESS-THAN OR EQUAL TO}").replace("&gt;=", "\N{GREATER-THAN OR EQUAL TO}")
    return _SCRIPT.sub(raised_or_lowered, html)
