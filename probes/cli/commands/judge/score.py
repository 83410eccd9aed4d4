"""Show how often judges are right, and what they cost."""

from argparse import ArgumentParser, Namespace

from probes.cli import flags
from probes.cli.output import Output
from probes.judges.overrides import read_overrides
from probes.judges.prices import read_prices
from probes.judges.scoring import score_judges
from probes.judges.verdicts import read_panel
from probes.report.judges import judge_parts, plot_judges
from probes.system.paths import expand_home


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("path", type=expand_home, metavar="PATH", help="a set, or a file of verdicts")
    add("--compare", nargs=2, metavar="JUDGE", help="each as MODEL or MODEL:APPROACH")
    add("--overrides", type=expand_home, metavar="FILE", help="a table of item and label")
    add("--plot", type=flags.FIGURE, metavar="FILE", help="draw cost against accuracy")
    add("--prices", type=expand_home, metavar="FILE", help="a table of model, input and output")


def run(arguments: Namespace) -> Output:
    panel = read_panel(arguments.path, read_overrides(arguments.overrides))
    prices = panel.prices | (read_prices(arguments.prices) if arguments.prices else {})
    result = score_judges(panel, prices, arguments.compare)
    if arguments.plot:
        plot_judges(result, arguments.plot)
    return Output(result, judge_parts(str(arguments.path), result))
