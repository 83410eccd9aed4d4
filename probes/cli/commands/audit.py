"""Run every diagnostic that applies to a benchmark, and to a policy, and write a report."""

from argparse import ArgumentParser, Namespace

from probes.audit.config import AuditConfig
from probes.audit.diagnostics import DIAGNOSTICS
from probes.audit.report import report_lines
from probes.cli import jobs
from probes.cli.output import Output

EPILOG = f"""\
{jobs.COMMON_KEYS}{jobs.OUTPUT_KEY}\
  checkpoint=FILE, run=DIR or policy=NAME     the policy under audit; by default, the probe
  data.path=PATH      that policy's training data
  baseline=PATH or claim.baseline=SCORE       what the policy is claimed to beat
  reference=SCORE     by default the highest published one, or else the expert's
  diagnostics=[A,B]   of {", ".join(DIAGNOSTICS)}
  probe.KEY=VALUE     a setting of train for its trainings, such as probe.experiment=NAME
  reuse=[DIR,DIR]     finished trainings that it need not repeat
  stop_early=true     stop the runs of paired tests once they are decided
  dry_run=true        only show the plan, with its episodes and its time
  episodes=N          for each task
{jobs.SIMULATOR_KEYS}"""


def add_flags(command: ArgumentParser) -> None:
    jobs.add_settings(command)


def run(arguments: Namespace) -> Output:
    return jobs.run_job(AuditConfig, arguments, _audit)


def _audit(config: AuditConfig) -> Output:
    from probes.audit.outline import outline_lines
    from probes.audit.run import audit

    result = audit(config)
    if result.scorecard is None:
        return Output(result, outline_lines(result.plan))
    return Output(result, report_lines([result.scorecard], result.notes, result.written))
