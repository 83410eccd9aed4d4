# @package _global_
# The paper's data-source diagnostic: a 22M policy for each WidowX task, trained on scripted demos
# beside the test layouts. It needs a GPU. The paper's policies gave absolute poses to a fork of the
# simulator; ours keep the official controller. For the original simulator, add
# benchmark=simpler_widowx and benchmark.python=PATH.
defaults:
  - override /benchmark: simpler_widowx_ms3
  - override /data: widowx_jittered
  - override /model: dinov2_cls

seed: 0
model:
  backbone: facebook/dinov2-small
  per_task: true
  task_code: false
  hidden: [1024, 1024, 1024, 1024]
  chunk: 5
  gripper_by_sign: true
  antialias: true # The paper does not say.
trainer:
  steps: 10000
  checkpoint_every: 500
  batch_size: 64
  learning_rate: 1.0e-4
  encoder_learning_rate: 1.0e-5
  weight_decay: 1.0e-4 # The paper does not say. This is its probe's.
  schedule: constant
  warmup_steps: 0
  loss: smooth_l1
  smooth_l1_beta: 1.0
  precision: bf16
  augment: false
  loader_workers: 4
