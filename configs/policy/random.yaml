name: random
chunk: 8
