name: calvin_abcd_d
