# @package _global_
# The default: the shortcut probe on MT10, sized for two CPU cores.
defaults:
  - override /benchmark: metaworld_mt10

episodes: 10
