# openpi has no WidowX example. These are its keys for LIBERO, with the state and gripper of
# BridgeData V2. Check them against your server's transforms.
defaults:
  - openpi
  - _self_

chunk: 5
observation:
  images:
    3rd_view_camera: observation/image
  size: [224, 224]
  state: observation/state
  state_values: [x, "y", z, roll, pitch, yaw, 0, opening]
  task_key: null
action:
  space: [widowx_rotvec, widowx_euler]
  gripper: [1, 0]
  binary_gripper: true
