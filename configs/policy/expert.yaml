name: expert
chunk: 50 # Steps between two messages. The expert itself reacts at every step.
