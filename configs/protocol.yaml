# What every command that names a benchmark takes.

benchmark:
  name: null # Set by benchmark=NAME.
  # Null is the official protocol's value. Any other is recorded, and makes the run unofficial.
  protocol: null # Another of the benchmark's protocols; see `manipaudit list NAME`.
  horizon: null
  seed: null
  cameras: null
  image_size: null
  settings: {} # The rendering's switches: shadows, reflections and multisampling.
  parameters: {} # Of the conditions.
  bridge: {} # The options of benchmark=gymnasium:... and benchmark=vla_eval:...
  renderer: null # For MuJoCo, egl or osmesa. Null: MUJOCO_GL, or else the first that works.
  python: null # An interpreter for the workers, with numpy, msgpack and the simulator. Null: this one.
