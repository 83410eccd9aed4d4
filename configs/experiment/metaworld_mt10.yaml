# @package _global_
# The default: the shortcut probe on MT10, sized for two CPU cores.
defaults:
  - override /benchmark: metaworld_mt10
  - override /data: metaworld_scripted
  - override /model: dinov2_narrow
  - override /trainer: metaworld

episodes: 10
