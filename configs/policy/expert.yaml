name: expert
chunk: 50 # Steps between two messages from the worker. The expert itself reacts at every step.
