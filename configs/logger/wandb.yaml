mode: auto # auto: online only if logged in. Also online, offline or disabled.
project: manipaudit
entity: null
name: null # Null: the output folder's name.
every: 50 # Steps between two logged losses.
