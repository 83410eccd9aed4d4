# A class in this process. The other configs build on this one, which changes nothing on the way.
name: python
target: null # MODULE:CLASS or FILE.py:CLASS. With any config, it stands in for an address.
arguments: {} # For the class.
address: null # HOST:PORT or a ws:// or wss:// URL. Several are replicas.
chunk: null # Execute only this many actions of each reply. Null: all.
stateful: null # One episode at a time, and a reset at each instruction. Null: a class with reset().
timeout: 300 # Seconds that a reply may take.
reconnect: 60 # Seconds to wait for a server that is not there.
same_metadata: true # Refuse a server that describes itself otherwise than before, or than the rest.

# A key is a name, or a list of names for nested maps. Null leaves the value out.
observation:
  images: null # Each camera's key. Null: all cameras, under [images, CAMERA].
  flip: none # From our upright frames: none, vertical, horizontal or both.
  size: null # [height, width]. Null: the protocol's.
  pad: true # Keep the shape of a resized frame, with black bars.
  channels_first: false
  state: state
  state_values: null # Names of the protocol's proprioception, or constants. Null: all of it.
  instruction: prompt
  task_key: task_key
  restart: null # Gets true with the first observation under each instruction.
action:
  space: null # The names of the action spaces that this config is for. Null: any.
  key: actions
  scale: null # A factor for each value.
  gripper: null # The policy's values for [open, closed]. Null: the protocol's.
  binary_gripper: false # Execute the nearer of open and closed.

# For vla-eval's greeting.
parameters: {} # What a server may ask of its benchmark, because this config already does it.
formats: {} # The formats that it may declare for each part of an action.
