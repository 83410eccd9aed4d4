defaults:
  - protocol
  - simulation
  - _self_
  - benchmark: null
  - data: expert
