# What every command that plans test episodes takes.

split: test
episodes: null # For each task. Null: the protocol's number.
device: auto # auto, cpu, cuda or cuda:N.
