defaults:
  - default
  - _self_

steps: 9000
checkpoint_every: 3000
