name: robocasa
