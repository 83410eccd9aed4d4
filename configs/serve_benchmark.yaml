defaults:
  - protocol
  - simulation
  - planning
  - evaluation
  - _self_
  - benchmark: null

host: 127.0.0.1 # Any that is not loopback needs a token in MANIPAUDIT_TOKEN.
port: 8000 # 0: any that is free.
timeout: 300 # Seconds that a client may take to answer an observation.
