# dinov2_patches with a flow-matching head. `model.head=flow` gives any recipe the same head.
defaults:
  - dinov2_patches
  - _self_

head: flow
head_settings:
  steps: 10 # Euler steps from noise to actions.
  width: 256 # Of the denoiser, which follows the layers of model.hidden.
  draws: 4 # Pairs of noise and time that each sample is trained on at a step.
