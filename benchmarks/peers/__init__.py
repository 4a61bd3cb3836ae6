"""feint beside what users would pick instead. It needs the dependency group `peers`."""

from benchmarks.peers import attackers, defences, locked


def run() -> list[bool]:
    met = attackers.run()
    defences.run()
    locked.run()
    return met
