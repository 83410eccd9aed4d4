name: simpler_widowx_ms3
parameters:
  jitter_mm: null # Of jittered: the most that an object moves along x and along y. Null: 2.5.
  jitter_degrees: null # And the most that it turns. Null: 15.
  arm_poses: null # Of random_pose_arm: a table of x, y, z, roll, pitch and yaw.
