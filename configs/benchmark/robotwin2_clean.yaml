# @package _global_
benchmark:
  name: robotwin2_clean
worker_timeout: 3600 # A worker is silent while the expert looks for the next seed that it solves.
