# @package _global_
# LIBERO Object from scripted demos, sized for two CPU cores. It downloads no data set, and its
# scores are not comparable with those from human demos.
defaults:
  - override /benchmark: libero_object

episodes: 5
benchmark:
  image_size: 112
  settings:
    shadows: false
    reflections: false
    multisampling: false
data:
  demos: 20
trainer:
  checkpoint_every: 3000
