# The model of LIBERO's CPU recipes. Without the dropout, it tells its few thousand frames apart and
# memorises their actions.
defaults:
  - dinov2_narrow
  - _self_

patch_width: 8
image_dropout: 0.5
