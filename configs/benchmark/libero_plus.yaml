name: libero_plus
settings: # All are on in the official protocol.
  shadows: null
  reflections: null
  multisampling: null
