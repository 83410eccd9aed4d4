defaults:
  - protocol
  - _self_
  - benchmark: null # Null: the checkpoint's own.
  - policy: openpi # The dialect and the conventions that clients use.

checkpoint: null # A checkpoint file.
run: null # A training folder, for its final checkpoint.
exact: false # Fix the batch shape, threads and precision, so that clients do not affect each other.
device: auto
host: 127.0.0.1 # Any that is not loopback needs a token in MANIPAUDIT_TOKEN.
port: 8000 # 0: any that is free.
