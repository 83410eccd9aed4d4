# @package _global_
# The recipe that `audit` takes for this benchmark.
defaults:
  - widowx_proximity_cpu
  - override /benchmark: simpler_widowx
