# RoboTwin 2.0's demos. Where both settings are there, those of the benchmark's scenes are taken.
defaults:
  - expert
  - _self_

path: data # Where upstream's collector writes them, in its checkout.
demos: 50
stride: 4 # A stored step takes 0.7 MB.
