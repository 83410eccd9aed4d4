"""The same as `manipaudit eval`."""

import sys

from probes.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
