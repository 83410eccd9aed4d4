# Sized for the toy benchmark. Its backbone is fixed random filters, so nothing is downloaded.
defaults:
  - dinov2_patches
  - _self_

backbone: builtin/tiny
layers: null
image_size: 32
patch_width: 4
task_code_width: 16
hidden: [256, 256]
chunk: 4
