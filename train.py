"""The same as `manipaudit train`."""

import sys

from probes.cli.process import launch

if __name__ == "__main__":
    launch(["train", *sys.argv[1:]])
