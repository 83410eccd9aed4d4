# LIBERO's human demos, used as in the paper: no-ops kept, no realigning, and no demo's last chunk.
defaults:
  - expert
  - _self_

path: yifengzhu-hf/LIBERO-datasets
demos: null
stride: 1
padding: -1
