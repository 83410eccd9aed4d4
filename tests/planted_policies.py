"""Toy policies whose use of each input is known."""

import numpy as np

from probes import Policy, Reply

COLOURS = ("red", "green", "blue")


class Reader(Policy):
    """Fetches the block whose colour the sentence names, and finds it in the top camera alone."""

    max_batch = 64

    def __init__(self):
        self.seen = []

    def colour(self, observation):
        return next((colour for colour in COLOURS if colour in observation.instruction), None)

    def act(self, requests):
        self.seen += [request.observation for request in requests]
        return [self._reply(request.observation) for request in requests]

    def _reply(self, observation):
        frame, colour = observation.images["top"].astype(float), self.colour(observation)
        if colour is None or not frame.any():
            return Reply(give_up=True)
        block = frame[..., COLOURS.index(colour)] - frame.min(axis=2)  # The hand is grey.
        ramp = np.linspace(-0.2, 0.2, 2 * len(frame) + 1)[1::2]
        place = np.array([block.sum(0) @ ramp, -block.sum(1) @ ramp]) / block.sum()
        move = np.append(place - observation.proprioception[:2], 0) / 0.02 / 16
        across, down, grasp, up = [*move, -1], [0, 0, -1, -1], [0, 0, 0, 1], [0, 0, 1, 1]
        actions = [across] * 16 + [down] * 5 + [grasp] + [up] * 4
        return Reply(np.array(actions + [[0, 0, 0, 1]] * 14))


class AlwaysRed(Reader):
    def colour(self, observation):
        return "red"
