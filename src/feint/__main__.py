"""The program's entry, for `feint` and for `python -m feint`."""

import atexit
import gc


def main() -> None:
    # Imports make many objects and no garbage, and a short command is mostly imports.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # or the exit would walk them all once more

    from feint.cli.app import app

    app(prog_name="feint")


if __name__ == "__main__":
    main()
