# As vla-eval's LIBERO benchmark talks to a server.
defaults:
  - vla_eval
  - _self_

observation:
  images:
    agentview: [images, agentview]
    robot0_eye_in_hand: [images, wrist]
  task_key: null
action:
  space: libero_panda_osc
  binary_gripper: true
parameters:
  quat_no_antipodal: true # robosuite's rotation vector, as in the demos.
  seed: 0
  env_seed: 0
ignored: [success_mode, max_episode_steps, deterministic_episodes] # They are for SimplerEnv.
formats:
  rotation: axis_angle
  gripper: binary_close_positive
