# The scripted expert's demos for the libero_*_cpu recipes. Multisampling doubles the cost of a frame,
# and hardly changes it once it has been shrunk.
defaults:
  - expert
  - _self_

demos: 80
stride: 10 # The model's chunk of 8 clean steps, and then the push.
push: 0.35
image_size: ${oc.select:model.image_size,112}
rendering:
  multisampling: false
