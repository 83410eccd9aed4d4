# Any probe.KEY=VALUE goes to the trainings as KEY=VALUE, as in probe.experiment=NAME.
defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - ablation
  - _self_
  - benchmark: null
  - policy: checkpoint
  - data: recorded # The training data of the policy under audit.
  - logger: wandb

# The policy under audit is one of these, or policy=NAME. With none, it is the probe.
checkpoint: null
run: null # A training folder, for its final checkpoint.

# Of shortcut, significance, overfitting, data_source, inputs and integrity. Null: all but inputs.
diagnostics: null
rungs: null # Those below the probe on the shortcut ladder. Null: [open_loop, blind, no_task].
conditions: null # The altered ones. Null: all of the benchmark's that test overfitting.
reuse: null # Finished training folders, each of which stands for the step that has its recipe.
dry_run: false # Stop after showing the plan.

baseline: null # Results that the policy is said to beat.
claim: # Or published scores, as printed.
  baseline: null
  score: null # Null: the policy's own.
  seeds: null # The training seeds behind each, if both are written as MEAN±SD.
reference: null # Null: the highest published score, or else the scripted expert's.
pass_mark: 0.9 # The share of the reference above which a probe or a small policy is flagged.
alpha: 0.05
tolerance: 5 # In points. A drop or a gain that is shown to be smaller is cleared.
stop_early: false # Stop the runs of paired tests once they are decided.

videos: 10
cluster: null # As for eval.
