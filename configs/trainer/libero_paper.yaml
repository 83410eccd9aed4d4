# The paper's training for each LIBERO suite.
defaults:
  - default
  - _self_

steps: 17900
checkpoint_every: 895
batch_size: 64
learning_rate: 3.0e-4
encoder_learning_rate: 3.0e-5
weight_decay: 1.0e-4
schedule: constant
warmup_steps: 0
loss: mse
precision: fp32
loader_workers: 2
