# An openpi server that takes our observations as they are.
defaults:
  - python
  - _self_

name: openpi
