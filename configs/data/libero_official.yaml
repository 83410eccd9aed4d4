# LIBERO's human demos, used as in the paper: every step including no-ops, and no realigning.
defaults:
  - expert
  - _self_

path: yifengzhu-hf/LIBERO-datasets
demos: null
stride: 1
padding: 0
