# A store from `manipaudit collect`, or a data set in a format that docs/demos.md lists. LIBERO's HDF5
# files and LeRobot data sets can also be named on huggingface.co. Null: use the scripted expert.
path: null
condition: official # The condition that the expert's demos start from, on the train split.
demos: 50 # Successful demos for each task. With a path: at most this many, or null for all.
stride: 4 # Control steps between two stored frames, when collecting or importing.
padding: null # Steps that a chunk may run past its demo's end, repeating the last action. Null: any.
# A padding of -1 also leaves out the chunk that ends with the demo's last action.

# These apply only when the expert's demos are collected. Giving data.path turns a recipe's off.
disturbance: 0 # Noise on the hand's motion, as a fraction of the largest action. The labels stay clean.
push: 0 # The same, but only in the last two steps before each frame, and it also turns the hand.
image_size: null # Store the frames at this size, which must be the model's. Null: as rendered.
rendering: null # Values of benchmark.settings for the demos alone, such as {multisampling: false}.

# These apply only to imported data sets.
margin: 0 # Frames added on both sides of each of CALVIN's labelled segments.
scaling_frames: null # Standardise actions by this many of CALVIN's first frames, labelled or not. Null: by the demos.
realign: false # Pair each observation with the next row's action instead of its own row's.
flip: null # none, vertical, horizontal or both. Null: the format's usual one, checked in the simulator.
cameras: null # The data set's keys for the protocol's cameras, in order. Null: their usual names.
gripper: null # The data set's values for [open, closed], if they are not the benchmark's.
proprioception: null # The data set's state columns that give the protocol's values. Null: all, in order.
keywords: null # For each task, words that a demo's sentence must contain (a|b: either). Null: match exactly.
