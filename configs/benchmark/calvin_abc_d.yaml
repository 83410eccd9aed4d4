name: calvin_abc_d
