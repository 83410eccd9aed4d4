# Every demo that data.path holds.
defaults:
  - expert
  - _self_

demos: null
