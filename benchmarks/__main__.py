"""Run the benchmarks that are named, or all. Exits with 1 if a ratio misses its target."""

import argparse
import sys
from importlib import import_module

NAMES = ["policy", "moves", "money", "actions", "parity", "deletion", "trees", "audit", "demo"]
NAMES += ["service", "scale", "estimate", "threads", "peers"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    met = []
    for name in parser.parse_args().names or NAMES:
        if name not in NAMES:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(NAMES)}")
        print(f"\n{name}", flush=True)
        met += import_module(f"benchmarks.{name}").run()
    sys.exit(not all(met))
