import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

import probes
from probes.analysis.cutoffs import make_design, verdict, verdict_for_all_totals
from probes.analysis.printed import read_printed
from probes.analysis.shapes import find_shape
from tests.browser import PHONE, chromium, overflows, serious_violations
from tests.helpers import ROOT

pytestmark = pytest.mark.sims

PAGE = ROOT / "docs" / "claim.html"
CODES = {"no_improvement": "0", "not_significant": "1", "indeterminate": "2", "significant": "3"}
ALL_PAIRS = """([name, texts, codes]) => {
    const table = TABLES[BENCHMARKS[name].table], scores = texts.map(text => read(text, table));
    const code = ({wald, exact}) => codes[wald] + codes[exact];
    return scores.map(old => scores.map(claimed => code(judge(table, old, claimed))).join(""));
}"""


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        page = browser.new_page(offline=True, viewport=PHONE)
        page.goto(PAGE.as_uri())
        yield page


def test_it_is_not_stale():
    script = runpy.run_path(str(ROOT / "scripts" / "make_claim_page.py"))
    is_current = script["make_page"]() == PAGE.read_text("utf-8")
    assert is_current, "Run scripts/make_claim_page.py."


def test_it_agrees_with_the_command_on_every_printed_pair_of_libero_goal(page):
    """With none or one decimal. The totals are worked out once, as Fractions are slow."""
    texts = [f"{n}%" for n in range(101)] + [f"{n / 10:.1f}%" for n in range(1001)]
    shape = find_shape("libero_goal", None, None, None)
    design = make_design("libero_goal", shape, 0.05, paired=True)

    def worked_out(printed):
        total, totals = printed.count(shape), printed.count_range(shape)
        return SimpleNamespace(
            mean=int(1000 * printed.mean), count=lambda _: total, count_range=lambda _: totals
        )

    scores = [worked_out(read_printed(text, 1, None)) for text in texts]
    rows = page.evaluate(ALL_PAIRS, ["libero_goal", texts, CODES])
    for text, old, row in zip(texts, scores, rows, strict=True):
        both = (
            (verdict(design, old, s), verdict_for_all_totals(design, old, s, True)) for s in scores
        )
        assert row == "".join(CODES[wald] + CODES[exact] for wald, exact in both), text


def test_it_agrees_on_a_sample_of_every_benchmark(page):
    rng = np.random.default_rng(0)
    for name in page.locator("option").all_inner_texts():
        shape = find_shape(name, None, None, None)
        scale, sign = (100, "%") if shape.top_score == 1 else (shape.top_score, "")
        means = np.clip(rng.uniform(0.1, 1) + rng.uniform(-0.06, 0.06, 7), 0, 1) * scale
        texts = [
            f"{mean:.{rng.integers(4)}f}{sign}".replace(".", rng.choice([".", ","]))
            for mean in means
        ]
        texts[1] = rf"\textbf{{{texts[1]}}}*".replace("%", r"\%")
        texts.append(f"{round(means[0] / scale * shape.top_total)}/{shape.episodes}")
        for old, row in zip(texts, page.evaluate(ALL_PAIRS, [name, texts, CODES]), strict=True):
            claims = (probes.claim(old, new, benchmark=name) for new in texts)
            assert row == "".join(CODES[c.verdict] + CODES[c.exact_verdict] for c in claims), name


@pytest.mark.parametrize(
    ("baseline", "score", "shown"),
    [
        ("97.0", "98.2", "It depends on the episodes"),
        ("97.0", "97.4", "Not significant"),
        ("80", "95", "Significant, whatever"),
        ("97.1", "90", "cannot arise"),
        ("0.97", "0.98", "fraction"),
        ("97±1", "99", "--seeds"),
        (r"97 \pm 1", "99", "--seeds"),
        ("97.0†", r"\textbf{98.2\%}", "It depends on the episodes"),
        ("99.4", "100", "No gain on this baseline can be significant."),
        ("97", "101", "top score"),
        ("<img src=x>", "99", "<img src=x> is no score"),
    ],
)
def test_a_reviewer_types_two_scores_on_a_phone(page, baseline, score, shown):
    page.get_by_label("Baseline").fill(baseline)
    page.get_by_label("Claimed score").fill(score)
    expect(page.get_by_role("status")).to_contain_text(shown)
    assert not overflows(page)
    assert baseline != "80" or not serious_violations(page)
