# A lerobot checkpoint, with its own processors, in a process of its own.
defaults:
  - python
  - _self_

name: lerobot
path: null # A checkpoint's folder, lerobot-train's output folder, or a name on huggingface.co.
python: null # An interpreter that has lerobot. Null: this one.
batch_size: null # Most observations in one call. Null: 16.
stateful: null # Ask at every step, as lerobot's evaluator does. Null: if the policy needs a history.
observation:
  images: null # Each camera's key. Null: found by the names in the checkpoint.
  size: null # Null: that of the frames that it was trained on.
  pad: false
  state: observation.state
  instruction: task
  task_key: null
