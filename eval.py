"""The same as `manipaudit eval`."""

import sys

from probes.cli.process import launch

if __name__ == "__main__":
    launch(["eval", *sys.argv[1:]])
