# The default model with a narrow image input, which trains faster and memorises its demos less.
defaults:
  - dinov2_patches
  - _self_

patch_width: 4
bottleneck: 64
proprioception_width: 128
layer_norm: true
