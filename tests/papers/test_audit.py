import re
import subprocess
import sys

import pytest

import exactfd as fd
from exactfd.papers.audit import Audit, Result
from exactfd.papers.catalogue import catalogue, select
from exactfd.papers.claim import Finding
from exactfd.papers.notation import typeset
from exactfd.papers.report import page


def ids(*names):
    return [claim.id for claim in select(names)]


def test_ids_are_distinct():
    assert len(set(ids())) == len(catalogue())


def test_selection():
    assert ids("liang-2.1.1") == ["liang-2.1.1"]
    assert ids(" Liang-2.1.7", "liang-2.1.7") == ["liang-2.1.7", "liang-2.1.7-corrected"]
    assert ids("liang-2.2") == ["liang-2.2.1"]
    with pytest.raises(fd.InputError, match=r"did you mean liang-2\.1\.16"):
        ids("2.1.16")
    with pytest.raises(fd.InputError, match="not a statement about one network"):
        fd.verify("liang-2.1.15", on=fd.Network.random((1, 2, 1)))


def test_finding_a_claim_imports_no_heavy_library():
    program = "import sys, exactfd.papers.catalogue as r; r.catalogue(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"sympy", "numba", "scipy", "networkx", "matplotlib", "torch", "hypothesis"} & set(
        loaded.split()
    )


def test_a_finding_takes_only_known_words():
    with pytest.raises(ValueError, match="verdict"):
        Finding("true", "symbolic", "")


def test_the_page_is_self_contained_and_keeps_text_as_text():
    text = "<script>n < 2 & more</script>"
    html = page(Audit([Result("liang-1", text, "holds", "symbolic", text, (text,), text)]), text)
    assert html.count("&lt;script&gt;n &lt; 2 &amp; more") == 6
    assert not re.search(r"<script|<link|src=|url\(|href=\"[^#]", html)


def test_each_statement_is_plain_text_and_typesets():
    for claim in catalogue():
        assert not set(claim.statement + claim.reading) & set("\\${}"), claim.id
        assert "\\" not in typeset(" ".join(claim.wording or ())), claim.id
    assert "only considering hidden symmetries" in select(["liang-2.1.16"])[0].statement


def test_each_refutation_names_its_reading_is_drawn_and_leads_to_its_proof():
    corrected = [name for name in ids() if name.endswith("-corrected")]
    audit = fd.verify([name.removesuffix("-corrected") for name in corrected])
    html = page(audit)
    for result in audit[::2]:
        section = re.search(rf'<section id="{result.id}".*?</section>', html, re.DOTALL)[0]
        assert result.verdict == "refuted" and result.reading
        assert "<math" in section and "<svg" in section and 'href="#proof-' in section
    anchors = re.findall(r' id="([^"]+)"', html)
    assert len(anchors) == len(set(anchors))
    assert set(re.findall(r'(?:href="|url\()#?([^")]+)', html)) <= set(anchors)
    assert not re.search(r"<script|<link|src=|https?:", html)


def test_a_lemma_about_dense_chains_does_not_apply_to_another_network():
    build = fd.Builder(1)
    hidden = build.relu(build.dense(build.input, [[1], [-2]], [1, 3]))
    net = fd.Network(build.finish(build.add(build.input, build.dense(hidden, [[2, 5]], [1]))))
    verdicts = {result.id: result.verdict for result in fd.verify(on=net)}
    assert verdicts.pop("barbe-def-1") == "holds"
    assert set(verdicts.values()) == {"not-applicable"}
