# A class in this process. It converts nothing, and the other configs build on it.
name: python
target: null # MODULE:CLASS or FILE.py:CLASS. With any config, it can replace the address.
arguments: {} # For the class's constructor.
address: null # HOST:PORT or a ws:// or wss:// URL. Several are replicas. Runs do not record it.
chunk: null # Execute only this many actions of each reply. Null: all.
stateful: null # One episode at a time, and a reset at each instruction. Null: if it has reset().
timeout: 300 # Seconds that a reply may take.
reconnect: 60 # Seconds to wait for a server that is not there.
same_metadata: true # Refuse a server whose metadata changes, or differs from the other servers'.

# A key is a name, or a list of names for nested maps. Null leaves the value out.
observation:
  images: null # Each camera's key. The others are not rendered. Null: all, under [images, CAMERA].
  flip: none # From our upright frames: none, vertical, horizontal or both.
  bgr: false # Reverse the order of the colour channels.
  crop: null # Enlarge the middle of each frame, with this share of its area. OpenVLA's is 0.9.
  swap_cameras: null # [A, B]: give each of these two the other's frames.
  size: null # [height, width] to resize to, bilinearly. Null: the protocol's.
  pad: true # Keep the aspect ratio of a resized frame, with black bars.
  channels_first: false
  state: state
  # Constants, or names from `manipaudit list BENCHMARK --json`. Where those have roll, pitch and
  # yaw, qx, qy, qz and qw are offered too. Null: all of the protocol's proprioception.
  state_values: null
  instruction: prompt
  task_key: task_key
  restart: null # A flag that is true for the first observation under each instruction.
action:
  space: null # The names of the action spaces that this config is for. Null: any.
  key: actions
  scale: null # A factor for each of the policy's values.
  # axis_angle, euler (about the fixed x, y and z), euler_intrinsic, quaternion_xyzw, quaternion_wxyz,
  # 6d (the matrix's first column, then its second) or 6d_interleaved. Three values are in the
  # benchmark's own unit, which on LIBERO is 0.5 rad.
  rotation: null # Null: the benchmark's form.
  # Each action is a pose to go to, in metres and radians and in the frame of the state. For LIBERO,
  # CALVIN, WidowX and the toy. On LIBERO that frame is a quarter turn about the hand's pointing
  # direction from that of robosuite's own absolute actions.
  absolute: false
  gripper: null # The policy's values for [open, closed]. Null: the protocol's.
  binary_gripper: false # Execute the nearer of open and closed.
  sticky_gripper: null # After the gripper opens or closes, keep that command for this many steps.

# What a vla-eval server may declare in its handshake.
parameters: {} # Benchmark parameters that it may request, because this config already meets them.
ignored: null # Parameters that vla-eval's own benchmark would not take, and drops.
formats: {} # The formats that are accepted for each part of an action.
