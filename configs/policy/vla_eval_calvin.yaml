# As vla-eval's CALVIN benchmark talks to a server that gives deltas.
defaults:
  - vla_eval
  - _self_

observation:
  images:
    static: [images, rgb_static]
    gripper: [images, rgb_gripper]
  state_values: [x, "y", z, roll, pitch, yaw, finger_gap, gripper_command]
  task_key: null
  restart: episode_restart
action:
  space: calvin_panda_relative
  scale: [50, 50, 50, 20, 20, 20, 1] # Its deltas are in metres and radians.
  binary_gripper: true
ignored: [success_mode, max_episode_steps, deterministic_episodes] # They are for SimplerEnv.
formats:
  rotation: euler_xyz
  gripper: [binary_close_negative, binary_close_positive] # Above 0 opens, whatever it declares.
