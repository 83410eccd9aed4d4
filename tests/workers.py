"""What the tests of the rollout engine share."""

import textwrap

from probes.rollout.play import Recording
from tests.helpers import tampered_python

# After `SHORT`, for the tests that need MuJoCo's real physics or renderers.
METAWORLD = "benchmark=metaworld_mt10"

_LOAD_TOY = """
import importlib, time
package = runpy.run_path(sys.argv[1])["load"]()
Toy = importlib.import_module(package.__name__ + ".toy.simulator").ToySimulator
"""


class ListWriter(list):
    def recording_for(self, episode):
        return Recording()

    def add_outcome(self, outcome, recording):
        self.append(outcome)


def patched_toy(folder, patch):
    """The setting for workers that first run `patch`, in which `Toy` is the simulator's class."""
    return f"benchmark.python={tampered_python(folder, _LOAD_TOY + textwrap.dedent(patch))}"


def slow_toy(folder):
    """The toy is too fast to interrupt. These workers are slow until `folder/slow` is deleted."""
    (flag := folder / "slow").touch()
    patch = f"""
        reset = Toy.reset
        def slow_reset(simulator, episode):
            if episode.index >= 2 and os.path.exists({str(flag)!r}):
                time.sleep(1)
            return reset(simulator, episode)
        Toy.reset = slow_reset
    """
    return patched_toy(folder, patch)
