"""An audit as one HTML page, with no script and nothing to fetch."""

from collections import Counter
from html import escape
from importlib.metadata import version

from exactfd.papers.audit import Audit, Result

PAPERS = {
    "liang": "Liang, On Functional Dimension of Univariate ReLU Neural Networks",
    "barbe": "Barbe, Intrinsic Dimensionality and Neural Networks",
}
_LEGEND = (
    "Each verdict was computed when this page was made, and reaches no further than its scope. "
    "Symbolic evidence is an identity in the parameters; exhaustive evidence covers every case in the scope; "
    "sampled evidence and experiments cover only what was drawn. In formulas, s(x) is max(0, x)."
)
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 76rem;
       margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid #ddd }
th { border-bottom: 2px solid #888 }
td:first-child, .verdict { white-space: nowrap }
a { color: #17497c }
h3 { margin: 1.6rem 0 .2rem }
h3 + p { margin: 0 0 .4rem }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f5f5f3; padding: .6rem .8rem; margin: 0 }
.wide { overflow-x: auto }
.verdict { font-weight: 600; color: #555 }
.holds, .reproduced { color: #1b6b2a }
.refuted, .not-reproduced { color: #b3261e }
"""


def page(audit: Audit, subject: str | None = None) -> str:
    """The table of verdicts and then each claim's details. `subject` names the network, if there is one."""
    title = "The papers' claims" + ("" if subject is None else f", on {subject}")
    tally = ", ".join(f"{verdict}: {count}" for verdict, count in Counter(r.verdict for r in audit).items())
    body = [f"<h1>{escape(title)}</h1>", f"<p>{len(audit)} claims ({tally}).</p>", f"<p>{_LEGEND}</p>"]
    for prefix, paper in PAPERS.items():
        if results := [result for result in audit if result.id.startswith(prefix)]:
            header = "".join(
                f"<th>{name}</th>" for name in ("Claim", "Statement", "Verdict", "Evidence", "Scope")
            )
            body += [f"<h2>{escape(paper)}</h2>", f'<div class="wide"><table><tr>{header}</tr>']
            body += [*map(_row, results), "</table></div>"]
    body += [
        "<h2>Details</h2>",
        *map(_section, audit),
        f"<p>Made by exactfd {escape(version('exactfd'))}.</p>",
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )


def _verdict(result: Result) -> str:
    return f'<span class="verdict {result.verdict}">{result.verdict}</span>'


def _row(result: Result) -> str:
    name = escape(result.id)
    cells = f'<a href="#{name}">{name}</a>', escape(result.statement), _verdict(result), result.evidence
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in (*cells, escape(result.scope))) + "</tr>"


def _section(result: Result) -> str:
    name, details = escape(result.id), escape("\n".join(result.details))
    return (
        f'<h3 id="{name}">{name}: {_verdict(result)}</h3>'
        f"<p>{escape(result.statement)}<br>"
        f"<i>Evidence: {result.evidence}. Scope: {escape(result.scope)}.</i></p>"
        + f"<pre>{details}</pre>"
        * bool(details)
    )
