"""The same as `manipaudit train`."""

import sys

from probes.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
