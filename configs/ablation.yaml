# Which of a policy's inputs `ablate` changes, and how. An audit's `inputs` diagnostic takes these too.

inputs: null # Of instruction_blank, instruction_paraphrased, instruction_swapped, state and camera_NAME. Null: all.
fill: blank # What replaces a camera or the state: blank (zeros), or first (the episode's first value).
paraphrases: null # A table with the columns instruction and paraphrase. Null: our model-written list.
