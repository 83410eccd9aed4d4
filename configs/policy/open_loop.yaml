# Replays the first training demo of each task, and reads nothing. policy.data says where the demos
# come from, with the keys of `data`. By default they are the scripted expert's.
defaults:
  - /data@data: expert
  - _self_

name: open_loop
chunk: null
data:
  demos: 1
  stride: 10000 # No frame is used.
