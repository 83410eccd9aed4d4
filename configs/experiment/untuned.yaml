# @package _global_
# The probe for a benchmark with no recipe of its own. `train benchmark=NAME` uses it.
defaults:
  - override /benchmark: metaworld_mt10

episodes: 10
