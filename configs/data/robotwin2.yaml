# RoboTwin 2.0's demos. If there are both clean and randomized ones, the benchmark chooses.
defaults:
  - expert
  - _self_

path: data # Where upstream's collector writes them, in its checkout.
demos: 50
stride: 4 # A stored step takes 0.7 MB.
