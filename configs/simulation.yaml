# What every command that runs a simulator takes.

condition: official # How starts are drawn; see `manipaudit list BENCHMARK`.
tasks: null # Indices or names. Null: all.
workers: null # Null: one for each core, and more while a slow policy leaves the cores idle.
worker_timeout: 300 # Seconds of silence after which a worker is replaced.
output: null # The folder to write. The same command resumes from what is there.
