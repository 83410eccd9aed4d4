"""External policies (servers, classes and agents), and their wire protocols."""
