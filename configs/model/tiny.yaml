# Sized for the toy benchmark. Its backbone finds one keypoint for each colour, and downloads nothing.
defaults:
  - dinov2_patches
  - _self_

backbone: builtin/tiny
layers: null
image_size: 32
patch_width: 8
task_code_width: 16
hidden: [128, 128, 128]
chunk: 4
