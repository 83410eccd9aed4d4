# The paper's LIBERO probe: a fine-tuned ViT-B/14 and its CLS token. It wants a GPU.
defaults:
  - dinov2_patches
  - _self_

raw_proprioception: true
backbone: facebook/dinov2-base
layers: null
frozen: false
feature: cls
image_size: 224
antialias: false
position_offset: 0.1
task_code_length: 1
train_task_code: false
chunk: 15
