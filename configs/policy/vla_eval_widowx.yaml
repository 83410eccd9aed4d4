# As vla-eval's SimplerEnv benchmark talks to a server that asks for no state. For one that does, give
# policy.observation.state=states and policy.observation.state_values=[x,y,z,qw,qx,qy,qz,opening].
defaults:
  - vla_eval
  - _self_

observation:
  images:
    3rd_view_camera: [images, primary]
  state: null
  task_key: task_name
action:
  space: [widowx_rotvec, widowx_euler]
  gripper: [1, 0]
  binary_gripper: true
parameters:
  success_mode: truncation # The last step counts.
  deterministic_episodes: true
  seed: 0
formats:
  # That benchmark passes rotations on as they come, and opens above 0.5 whatever a server declares.
  rotation: [euler_xyz, axis_angle]
  gripper: [binary_close_positive, continuous_01]
