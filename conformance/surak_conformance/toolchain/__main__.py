"""Probes the tools that it is given by name, or all of them."""

import sys

from surak_conformance.toolchain.examining import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
