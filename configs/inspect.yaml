defaults:
  - protocol
  - simulation
  - _self_
  - benchmark: null

episodes: null # Starts of each task. Null: all of the protocol's.
run: null # A run or a training folder, whose score is compared between faulty and sound starts.
