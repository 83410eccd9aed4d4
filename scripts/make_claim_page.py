"""Write docs/claim.html, a page that looks a claim's verdict up in tables of our cutoffs."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from probes.analysis import published
from probes.analysis.cutoffs import all_cutoffs, exact_cutoffs, make_design, sufficient_by_wins
from probes.analysis.shapes import find_shape
from probes.envs import all_benchmarks

ALPHA = 0.05
TEMPLATE = Path(__file__).with_name("claim_page.html")
PAGE = Path(__file__).resolve().parent.parent / "docs" / "claim.html"


def make_page() -> str:
    benchmarks, tables = {}, dict[str, Any]()
    for benchmark in all_benchmarks():
        if benchmark.name == "toy" or benchmark.protocol.episodes < 2 or benchmark.perturbations:
            continue  # A robustness benchmark's scores are reported by part, each of its own size.
        shape = find_shape(benchmark.name, None, None, None)
        design = make_design(benchmark.name, shape, ALPHA, paired=True)
        key = f"{shape.tasks}x{shape.trials}x{shape.top_score}"
        benchmarks[benchmark.name] = {"table": key, "assumed": design.assumed}
        if key not in tables:
            cutoffs = all_cutoffs(design)
            totals, is_binary = range(len(cutoffs)), shape.top_score == 1
            tables[key] = {
                "episodes": shape.episodes,
                "top": shape.top_score,
                "necessary": [row.necessary_count for row in cutoffs],
                "sufficient": [row.sufficient_count for row in cutoffs],
                "exactNecessary": [exact_cutoffs(design, t, t)[0] for t in totals],
                "exactSufficient": [
                    row.exact_sufficient_count if is_binary else row.sufficient_count
                    for row in cutoffs
                ],
                "byWins": None if is_binary else [sufficient_by_wins(design, t) for t in totals],
            }
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = environment.from_string(TEMPLATE.read_text("utf-8"))
    return template.render(
        benchmarks=benchmarks, tables=tables, alpha=ALPHA, citation=published.CITATION
    )


if __name__ == "__main__":
    PAGE.write_text(make_page(), "utf-8")
