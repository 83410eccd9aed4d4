name: calvin_d_d
