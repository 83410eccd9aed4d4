# What every command that plans test episodes takes.

split: test # Or validation or train: separate streams of starts. Tune on validation.
episodes: null # For each task. Null: the protocol's number.
device: auto # auto, cpu, cuda or cuda:N.
