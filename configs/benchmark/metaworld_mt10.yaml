name: metaworld_mt10
settings: # All are off in our protocol, and on as MetaWorld ships.
  shadows: null
  reflections: null
  multisampling: null
