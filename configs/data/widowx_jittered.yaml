# Five successful scripted demos near each of the 24 official layouts.
defaults:
  - expert
  - _self_

condition: jittered
demos: 120
stride: 1
padding: 5
