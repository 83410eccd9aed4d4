# openpi has no CALVIN example. These are its keys for LIBERO, with CALVIN's own robot_obs and
# rel_actions. Check them against your server's transforms.
defaults:
  - openpi
  - _self_

chunk: 5
observation:
  images:
    static: observation/image
    gripper: observation/wrist_image
  size: [224, 224]
  state: observation/state
  task_key: null
action:
  space: calvin_panda_relative
