# dinov2_patches as a control that reads the instruction. An audit does not count it as the probe.
defaults:
  - dinov2_patches
  - _self_

language: sentence-transformers/all-MiniLM-L6-v2
