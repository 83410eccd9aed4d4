defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - _self_
  - benchmark: null
  - data: expert
  - model: dinov2_patches
  - trainer: default
  - logger: wandb
  - policy: checkpoint
  - experiment: metaworld_mt10
  - debug: null

seed: 0 # Of the weights and the batches. The layouts follow benchmark.seed.
videos: 3
cluster: null # As for eval.
evaluate_early: false # Evaluate each checkpoint as soon as it is saved, while the training goes on.
search: false # Play only what it takes to find the best and the cross-fitted scores.
