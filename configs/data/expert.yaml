path: null # A store from `manipaudit collect`. Null: collect what the cache lacks.
demos: 50 # Successful demos for each task. With a path: at most this many, or null for all.
stride: 4 # Control steps between two stored frames, when collecting.
padding: null # Most steps by which a chunk may outrun its demo, repeating its last action. Null: any.
