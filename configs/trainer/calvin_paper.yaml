# The paper's training for CALVIN. Each recipe sets its own length.
defaults:
  - libero_paper
  - _self_

loss: smooth_l1
smooth_l1_beta: 1.0
precision: bf16
augment: true
crop_area: [0.6, 1.0]
noise_area: [0.02, 0.1]
noise_probability: 0.5
