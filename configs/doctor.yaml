defaults:
  - simulation
  - _self_
  - benchmark: null
