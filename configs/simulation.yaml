# What every command that runs a simulator takes.

benchmark:
  name: null # Set by benchmark=NAME.
  # Null is the official protocol's value. Any other is recorded, and makes the run unofficial.
  protocol: null # Another of the benchmark's protocols; see `manipaudit list NAME`.
  horizon: null
  seed: null
  cameras: null
  image_size: null
  settings: {}
  parameters: {} # Of the conditions.
  renderer: null # For MuJoCo, egl or osmesa. Null: MUJOCO_GL, or else the first that works.
  python: null # An interpreter for the workers. Null: this one.

condition: official
tasks: null # Indices or names. Null: all.
workers: null # Null: one for each core, as far as memory allows.
worker_timeout: 300 # Seconds of silence after which a worker is replaced.
output: null
