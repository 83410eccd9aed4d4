defaults:
  - protocol
  - simulation
  - planning
  - _self_
  - benchmark: null
  - data: recorded

run: null # A run, or a training folder for its final checkpoint, whose success is plotted.
draws: null # Independent starts for each task. Null: as many as its demos, up to 500.
backbone: facebook/dinov2-small # For the distance by image.
alpha: 0.05
