# What every command that fills a run folder takes.

exact: false # Fix the batch shape, threads and precision, so that workers do not affect outcomes.
videos: 0 # Episodes to film: failures and successes in turn.
traces: false # Keep a hash of every state, frame and action, for `manipaudit diverge`.
interactions: false # Keep every observation and reply, for `manipaudit export`.
method: # Recorded as you declare it.
  name: null
  models: null # A list of names.
  configuration: null # Any map.
