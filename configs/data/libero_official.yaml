# LIBERO's human demos, used as the paper did: all steps, no-ops too, and no realigning.
defaults:
  - expert
  - _self_

path: yifengzhu-hf/LIBERO-datasets
demos: null
stride: 1
padding: 0
