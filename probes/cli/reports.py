"""The `audit` and `report` commands, and their scorecards as people read them."""

from argparse import Namespace

import probes
from probes.audit.gathering import Sources
from probes.audit.report import write_report
from probes.cli.console import Data, say, say_notes
from probes.cli.episodes import read_options
from probes.cli.result import Result
from probes.report.document import CAVEAT, VERDICTS
from probes.training.config import LoggerConfig


def audit(arguments: Namespace) -> Result:
    config = probes.load_config(probes.AuditConfig, arguments.overrides)
    return Result(probes.audit(config), _show_audit)


def report(arguments: Namespace) -> Result:
    criteria = {key: vars(arguments)[key] for key in ("reference", "pass_mark", "alpha")}
    criteria |= zip(("claim_baseline", "claim_score"), arguments.claim or (), strict=False)
    sources = Sources(
        arguments.paths,
        read_options(arguments),
        arguments.benchmark,
        {key: value for key, value in criteria.items() if value is not None},
        arguments.baseline,
        arguments.verdicts,
    )
    logger = None if arguments.wandb is None else LoggerConfig.for_project(arguments.wandb)
    return Result(write_report(sources, arguments.output, arguments.paper, logger), _show_report)


def _show_audit(found: Data) -> None:
    from probes.audit.run import plan_lines  # It needs torch, which `report` does not.

    if found["scorecard"]:
        _show_report({**found, "scorecards": [found["scorecard"]]})
    else:
        say("\n".join(plan_lines(found["plan"])))


def _show_report(found: Data) -> None:
    for card in found["scorecards"]:
        say(card["benchmark"] or "Results that name no benchmark")
        for row in card["diagnostics"]:
            say(f"\n{row['title']}: {VERDICTS[row['verdict']].upper()}")
            for sentence in row["findings"]:
                say(f"  {sentence}")
            for sentence in row["untested"]:
                say(f"  {'Not tested: ' * bool(row['findings'])}{sentence}")
            if row["verdict"] != "not_tested":
                say(f"  {row['rule']}")
        say(f"\n{CAVEAT}")
        say_notes(card)
    say_notes(found)
    page, *others = found["written"]
    say(f"Wrote {page}" + f", and {len(others)} tables and figures for a paper" * bool(others))
