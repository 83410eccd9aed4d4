"""Other people's policies, and the messages that they speak."""
