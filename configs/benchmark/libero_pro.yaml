name: libero_pro
settings: # All are on in the official protocol.
  shadows: null
  reflections: null
  multisampling: null
