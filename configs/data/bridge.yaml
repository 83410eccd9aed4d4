# BridgeData V2 in LeRobot format. Its sentences are free text, which the probe does not read, so each
# task takes the demos whose sentences contain its keywords. We chose the keywords.
defaults:
  - expert
  - _self_

path: IPEC-COMMUNITY/bridge_orig_lerobot
demos: null
stride: 1
padding: 5
flip: none
gripper: [1, 0]
# Its state is x, y, z, roll, pitch, yaw, a zero and the gripper. It has no commanded pose, so the
# measured pose is used for that too.
proprioception: [0, 1, 2, 3, 4, 5, 7, 0, 1, 2, 3, 4, 5]
keywords:
  widowx_stack_cube: ["block|cube"]
  widowx_carrot_on_plate: [carrot, plate]
  widowx_spoon_on_towel: [spoon, "towel|cloth"]
  widowx_put_eggplant_in_basket: [eggplant]
