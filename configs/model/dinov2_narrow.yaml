# The model of MetaWorld's recipe. Its narrow image input trains faster, and memorises the demos less.
defaults:
  - dinov2_patches
  - _self_

patch_width: 4
bottleneck: 64
proprioception_width: 128
layer_norm: true
