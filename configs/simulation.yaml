# What every command that runs a simulator takes.

condition: official
tasks: null # Indices or names. Null: all.
workers: null # Null: one for each core, as far as memory allows.
worker_timeout: 300 # Seconds of silence after which a worker is replaced.
output: null
