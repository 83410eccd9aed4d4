# As vla-eval's SimplerEnv benchmark talks to a server. Its state has a quaternion, which ours
# lacks, so a server that asks for the state is refused.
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
formats:
  # That benchmark passes rotations on as they come, and opens above 0.5 whatever a server declares.
  rotation: [euler_xyz, axis_angle]
  gripper: [binary_close_positive, continuous_01]
