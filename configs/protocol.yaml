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
  # The options of benchmark=gymnasium:... and benchmark=vla_eval:...
  #   arguments: for gymnasium.make, or for the class.
  #   reuse: keep one environment for all episodes, so that a start may depend on the last.
  # These are for Gymnasium alone:
  #   proprioception: the keys that a policy may see besides frames, such as agent/qpos, or
  #     observation for a plain array. By default none.
  #   success: a key of info, or terminated. By default is_success or success.
  #   success_at_end: count success only when the environment ends the episode.
  #   instruction: by default the environment's name.
  bridge: {}
  renderer: null # For MuJoCo, egl or osmesa. Null: MUJOCO_GL, or else the first that works.
  python: null # An interpreter for the workers, with numpy, msgpack and the simulator. Null: this one.
