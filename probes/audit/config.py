"""The settings of `audit`, which configs/audit.yaml explains."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from probes.audit.diagnostics import DIAGNOSTICS, ON_REQUEST
from probes.data.config import CONVERSIONS, DataConfig
from probes.records.audit import Criteria
from probes.system.sections import Alpha, OneOrMore, PassMark, Section, Tolerance, UserPath
from probes.training.config import LoggerConfig
from probes.workflows.config import AblationKeys, OfficialCondition, TrainConfig
from probes.workflows.job_config import Evaluation


class ClaimConfig(Section):
    baseline: str | None
    score: str | None
    seeds: Annotated[int, Field(ge=2)] | None

    @model_validator(mode="after")
    def _has_a_baseline(self) -> Self:
        if self.score is not None and self.baseline is None:
            raise ValueError("claim.score needs the claim.baseline that it is said to beat")
        if self.seeds is not None and self.score is None:
            raise ValueError("claim.seeds is for a claim.score and a claim.baseline with a ± each")
        return self


class AuditConfig(Evaluation, AblationKeys):
    """The settings of `audit`. Make one with `load_config`."""

    checkpoint: UserPath | None
    run: UserPath | None
    condition: OfficialCondition
    conditions: OneOrMore[str] | None
    probe: TrainConfig
    data: DataConfig | None
    logger: LoggerConfig
    diagnostics: OneOrMore[str]
    rungs: list[Literal["open_loop", "blind", "no_task"]]
    reuse: OneOrMore[UserPath] | None
    dry_run: bool
    baseline: UserPath | None
    claim: ClaimConfig
    reference: str | None
    pass_mark: PassMark
    alpha: Alpha
    tolerance: Tolerance
    stop_early: bool = False
    command: list[str] | None = Field(None, exclude=True)  # Set by `load_config`, for the report.

    @field_validator("diagnostics", mode="wrap")
    @classmethod
    def _are_registered(cls, names: Any, validate: Callable[[Any], list[str]]) -> list[str]:
        usual = [name for name in DIAGNOSTICS if name not in ON_REQUEST]
        chosen = validate(usual if names is None else names)
        if not set(chosen) <= set(DIAGNOSTICS):
            raise ValueError(
                f"choose from {', '.join(DIAGNOSTICS)}, or register a new one in "
                "probes/audit/diagnostics/__init__.py"
            )
        return chosen

    @field_validator("rungs", mode="before")
    @classmethod
    def _are_all_by_default(cls, rungs: Any) -> Any:
        return ["open_loop", "blind", "no_task"] if rungs is None else rungs

    @field_validator("data", mode="before")
    @classmethod
    def _may_be_unknown(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data["path"] is not None:
            return data
        if data["condition"] != "official" or any(data[key] for key in ("demos", *CONVERSIONS)):
            raise ValueError("give the policy's own demos as data.path, or else probe.data.KEY")
        return None

    @model_validator(mode="after")
    def _tests_its_claim(self) -> Self:
        if (self.baseline or self.claim.baseline) and "significance" not in self.diagnostics:
            raise ValueError("a baseline is for significance, which diagnostics leaves out")
        return self

    @model_validator(mode="after")
    def _runs_its_ablations(self) -> Self:
        keys = [k for k, f in AblationKeys.model_fields.items() if getattr(self, k) != f.default]
        if keys and "inputs" not in self.diagnostics:
            raise ValueError(f"{keys[0]} is for the diagnostic inputs. Add that to diagnostics")
        return self

    @model_validator(mode="after")
    def _has_a_language_free_probe(self) -> Self:
        if self.probe.search:
            raise ValueError("an audit holds every checkpoint to the mark. Leave out probe.search")
        if self.probe.model.language:
            raise ValueError(
                "an audit's probe must not read language. Leave out probe.model.language, or train "
                "that model apart and audit it with run=DIR"
            )
        return self

    @property
    def names_a_policy(self) -> bool:
        return bool(self.checkpoint or self.run) or self.policy.name != "checkpoint"

    @property
    def criteria(self) -> Criteria:
        return Criteria(
            reference=self.reference,
            pass_mark=self.pass_mark,
            alpha=self.alpha,
            tolerance=self.tolerance,
            claim_baseline=self.claim.baseline,
            claim_score=self.claim.score,
            claim_seeds=self.claim.seeds,
        )
