"""Run the experiments that are named, or all, and write their plots and tables."""

import argparse
from importlib import import_module
from pathlib import Path

NAMES = ("results", "money", "actions", "inspection", "deletion")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--out", type=Path, default=Path("results"), help="the folder to write")
    parser.add_argument("--small", action="store_true", help="a quick run on few rows")
    arguments = parser.parse_args()
    for name in arguments.names or NAMES:
        if name not in NAMES:
            parser.error(f"there is no experiment {name!r}; choose from {', '.join(NAMES)}")
        out = arguments.out / name
        out.mkdir(parents=True, exist_ok=True)
        import_module(f"experiments.{name}").run(out, arguments.small)
