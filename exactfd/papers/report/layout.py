"""The report's sections: the contents, each paper's verdicts and claims, and the proofs."""

from collections import Counter
from html import escape
from importlib.metadata import version
from pathlib import Path

from exactfd.papers.audit import Audit, Result
from exactfd.papers.claim import Drawing
from exactfd.papers.notation import typeset, with_scripts
from exactfd.papers.report.proofs import ProofPage, as_html, read_proofs
from exactfd.plots.curves import panel_svg

_CHAPTERS = {
    "liang": "Zhen Liang, <i>On Functional Dimension of Univariate ReLU Neural Networks</i> (2024)",
    "barbe": "Dominique Barbe, <i>Intrinsic Dimensionality and Neural Networks</i> (2017)",
    "beyond": "Results beyond the two papers",
}
_LEGEND = (
    "Each claim is stated with its hypotheses. Where it can be read in several ways, the reading that was "
    "judged is given. An evident misprint is read as meant, and a refuted claim is followed by a form "
    "that holds.",
    "Each verdict was computed when this page was made, and reaches no further than its scope. Symbolic "
    "evidence is an identity in the parameters; exhaustive evidence covers every case in the scope; "
    "sampled evidence and experiments cover only what was drawn. The written proofs cover the rest. "
    r"Throughout, $s(x) = \max(0, x)$.",
)
_CONTRARY = ("refuted", "not-reproduced")


def page(audit: Audit, subject: str | None = None) -> str:
    """`subject` names the network, if the claims were checked for one."""
    title = "The papers' claims, checked"
    if subject is not None:
        title += f" on {subject}"
    chapters = _by_chapter(audit)
    pages = read_proofs()
    proofs = list(dict.fromkeys(proof for result in audit for proof in pages if result.id in proof.claims))
    tally = Counter(result.verdict for result in audit)
    counts = "; ".join(f"{_verdict(verdict)}: {count}" for verdict, count in tally.items())

    body = [f"<h1>{escape(title)}</h1>"]
    body.append(f'<p class="meta">Made by exactfd {escape(version("exactfd"))}. {counts}.</p>')
    body += [f"<p>{typeset(paragraph)}</p>" for paragraph in _LEGEND]
    body.append(_contents(chapters, proofs))
    for chapter, results in chapters.items():
        body.append(f'<h2 id="{chapter}">{_CHAPTERS[chapter]}</h2>')
        body.append(_overview(results))
        body += [_claim(result, proofs) for result in results]
    if proofs:
        body.append('<h2 id="proofs">Proofs</h2>')
        body += [_proof(proof, proofs) for proof in proofs]

    style = Path(__file__).with_name("style.css").read_text("utf-8")
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{style}</style>"
    )
    content = "\n".join(body)
    document = f'<html lang="en"><head>{head}</head>\n<body><main>\n{content}\n</main></body></html>'
    return f"<!DOCTYPE html>\n{document}\n"


def _by_chapter(audit: Audit) -> dict[str, list[Result]]:
    chapters: dict[str, list[Result]] = {name: [] for name in _CHAPTERS}
    for result in audit:
        author = result.id.partition("-")[0]
        chapters.get(author, chapters["beyond"]).append(result)
    return {name: results for name, results in chapters.items() if results}


def _link(anchor: str, text: str) -> str:
    return f'<a href="#{escape(anchor)}">{escape(text)}</a>'


def _verdict(verdict: str) -> str:
    return f'<span class="verdict {verdict}">{verdict}</span>'


def _contents(chapters: dict[str, list[Result]], proofs: list[ProofPage]) -> str:
    items = []
    for chapter, results in chapters.items():
        item = f'<a href="#{chapter}">{_CHAPTERS[chapter]}</a>'
        for verdict in _CONTRARY:
            if links := [_link(result.id, result.id) for result in results if result.verdict == verdict]:
                item += f"<p>{_verdict(verdict)}: {' '.join(links)}</p>"
        items.append(f"<li>{item}</li>")
    if proofs:
        pages = "".join(f"<li>{_link(proof.anchor, proof.title)}</li>" for proof in proofs)
        items.append(f"<li>{_link('proofs', 'Proofs')}<ul>{pages}</ul></li>")
    return f"<nav><b>Contents</b><ol>{''.join(items)}</ol></nav>"


def _overview(results: list[Result]) -> str:
    rows = ["<tr><th>Claim</th><th>In short</th><th>Verdict</th><th>Evidence</th></tr>"]
    for result in results:
        summary = with_scripts(escape(result.summary))
        cells = _link(result.id, result.id), summary, _verdict(result.verdict), result.evidence
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    return f'<div class="wide"><table>{"".join(rows)}</table></div>'


def _claim(result: Result, proofs: list[ProofPage]) -> str:
    parts = [f"<h3>{escape(result.id)}: {_verdict(result.verdict)}</h3>"]
    if result.wording is None:
        parts.append(f"<p>{escape(result.statement)}</p>")
    else:
        parts.append(f"<p>{typeset(result.wording.statement)}</p>")
        if result.wording.reading:
            parts.append(f'<p><span class="label">Reading.</span> {typeset(result.wording.reading)}</p>')
    if result.drawings:
        figures = [_figure(drawing, f"{result.id}-{i}") for i, drawing in enumerate(result.drawings)]
        parts.append(f'<div class="drawings">{"".join(figures)}</div>')
    if result.details:
        details = "\n".join(result.details)
        parts.append(f"<pre>{escape(details)}</pre>")
    meta = f"Evidence: {result.evidence}. Scope: {escape(result.scope)}."
    for proof in proofs:
        if result.id in proof.claims:
            kind = "Notes" if result.evidence in ("experiment", "none") else "Proof"
            meta += f" {kind}: {_link(proof.anchor, proof.title)}"
    parts.append(f'<p class="meta">{meta}</p>')
    return f'<section id="{escape(result.id)}" class="is-{result.verdict}">{"".join(parts)}</section>'


def _figure(drawing: Drawing, name: str) -> str:
    svg = panel_svg(drawing.panel, name)
    return f"<figure>{svg}<figcaption>{typeset(drawing.caption)}</figcaption></figure>"


def _proof(proof: ProofPage, proofs: list[ProofPage]) -> str:
    text = as_html(proof, {other.name for other in proofs})
    return f'<section id="{proof.anchor}"><h3>{escape(proof.title)}</h3>{text}</section>'
