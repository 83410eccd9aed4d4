# A class in this process. It converts nothing, and the other configs build on it.
name: python
target: null # MODULE:CLASS or FILE.py:CLASS. With any config, it can replace the address.
arguments: {} # For the class's constructor.
address: null # HOST:PORT or a ws:// or wss:// URL. Several are replicas.
chunk: null # Execute only this many actions of each reply. Null: all.
stateful: null # One episode at a time, and a reset at each instruction. Null: if it has reset().
timeout: 300 # Seconds that a reply may take.
reconnect: 60 # Seconds to wait for a server that is not there.
same_metadata: true # Refuse a server whose metadata changes, or differs from the other servers'.

# A key is a name, or a list of names for nested maps. Null leaves the value out.
observation:
  images: null # Each camera's key. Null: all cameras, under [images, CAMERA].
  flip: none # From our upright frames: none, vertical, horizontal or both.
  bgr: false # Reverse the order of the colour channels.
  crop: null # Enlarge the middle of each frame, with this share of its area. OpenVLA's is 0.9.
  swap_cameras: null # [A, B]: give each of these two the other's frames.
  size: null # [height, width]. Null: the protocol's.
  pad: true # Keep the aspect ratio of a resized frame, with black bars.
  channels_first: false
  state: state
  state_values: null # Names of the protocol's proprioception, or constants. Null: all of it.
  instruction: prompt
  task_key: task_key
  restart: null # A flag that is true for the first observation under each instruction.
action:
  space: null # The names of the action spaces that this config is for. Null: any.
  key: actions
  scale: null # A factor for each of the policy's values.
  # axis_angle, euler, euler_intrinsic, quaternion_xyzw, quaternion_wxyz, 6d or 6d_interleaved.
  rotation: null # Null: the benchmark's form.
  absolute: false # Each action is a pose to go to, in metres and radians.
  gripper: null # The policy's values for [open, closed]. Null: the protocol's.
  binary_gripper: false # Execute the nearer of open and closed.
  sticky_gripper: null # After the gripper opens or closes, keep that command for this many steps.

# What a vla-eval server may declare in its handshake.
parameters: {} # Benchmark parameters that it may request, because this config already meets them.
ignored: null # Parameters that vla-eval's own benchmark would not take, and drops.
formats: {} # The formats that are accepted for each part of an action.
