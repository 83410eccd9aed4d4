# Many layouts with few frames of each, as the probe must tell where a small goal is.
defaults:
  - expert
  - _self_

demos: 150
stride: 12
disturbance: 0.09
