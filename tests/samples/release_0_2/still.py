"""The class that played the samples' `run`. Its hash is recorded there, so never edit it."""

import numpy as np


class Still:
    def __init__(self):
        self.chunk = np.zeros((8, 4), np.float32)

    def infer(self, observation):
        return {"actions": self.chunk}
