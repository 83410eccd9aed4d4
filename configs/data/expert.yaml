# A store from `manipaudit collect`, CALVIN's data set, LIBERO's HDF5 files or a LeRobot data set; the
# last two also by their name on huggingface.co. Null: collect the scripted demos that the cache lacks.
path: null
condition: official # Where the scripted expert's demos start, on the train split.
demos: 50 # Successful demos for each task. With a path: at most this many, or null for all.
stride: 4 # Control steps between two stored frames, when collecting or importing.
padding: null # Most steps by which a chunk may outrun its demo, repeating its last action. Null: any.

# For other people's data sets alone.
margin: 0 # Frames by which each of CALVIN's labelled stretches is widened on both sides.
realign: false # Pair each observation with the next row's action, and not with its own row's.
flip: null # none, vertical, horizontal or both. Null: the format's usual one, checked in the simulator.
cameras: null # The data set's keys for the protocol's cameras, in order. Null: their usual names.
gripper: null # The data set's values for [open, closed], if they are not the benchmark's.
proprioception: null # The data set's state columns that give the protocol's values. Null: all, in order.
keywords: null # For each task, words that its demos' sentences hold; a|b is either. Null: its own sentence.
