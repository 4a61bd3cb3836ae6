"""The rows that the dual solver sweeps, copied together so that it reads memory in order."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.core.kernels import in_place
from feint.core.types import Floats, Ints
from feint.deletion.program import DeletionProgram
from feint.deletion.sweeps import Iterate, new_iterate


class WorkingSet(NamedTuple):
    """The program and the iterate of some `rows`. No other row has any mass."""

    rows: Ints
    program: DeletionProgram
    iterate: Iterate

    @classmethod
    def empty(cls, whole: DeletionProgram, steps: Floats) -> "WorkingSet":
        rows = np.empty(0, np.int64)
        program = _part(whole, rows)
        return cls(rows, program, new_iterate(program, steps))

    @property
    def rows_with_mass(self) -> Ints:
        return self.rows[self.iterate.mass > 0]

    def moved_to(self, rows: Ints, whole: DeletionProgram) -> "WorkingSet":
        """The same point of the dual. `rows` must include all `rows_with_mass`."""
        program = _part(whole, rows)
        return WorkingSet(rows, program, self.iterate_over(rows, program.indptr))

    def iterate_over(self, rows: Ints, indptr: Ints) -> Iterate:
        """The iterate, laid out for other rows. Those that are new to it have no mass."""
        place = np.full(max(rows.max(initial=0), self.rows.max(initial=0)) + 1, -1)
        place[self.rows] = np.arange(len(self.rows))
        old, before, kept = self.iterate, place[rows], np.zeros(indptr[-1])
        _copy_rows(old.kept, self.program.indptr, before, kept, indptr)
        mass, price, idle = (np.append(own, 0)[before] for own in (old.mass, old.price, old.idle))
        due = np.zeros(len(rows), np.int64)
        return old._replace(kept=kept, mass=mass, price=price, idle=idle, due=due)


def _part(whole: DeletionProgram, rows: Ints) -> DeletionProgram:
    indptr = np.append(np.uint64(0), np.cumsum(whole.indptr[rows + 1] - whole.indptr[rows]))
    indices, data = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1])
    _copy_rows(whole.indices, whole.indptr, rows, indices, indptr)
    _copy_rows(whole.data, whole.indptr, rows, data, indptr)
    return whole._replace(
        indptr=indptr,
        indices=indices,
        data=data,
        y=whole.y[rows],
        weight=whole.weight[rows],
        attacking=whole.attacking[rows],
    )


@in_place
def _copy_rows(
    source: NDArray[Any], source_indptr: Ints, rows: Ints, cells: NDArray[Any], indptr: Ints
) -> None:
    """Row k of `cells` becomes `rows[k]` of the `source`, unless that is negative."""
    for k, i in enumerate(rows):
        if i >= 0:
            origin, first = source_indptr[i], indptr[k]
            for cell in range(indptr[k + 1] - first):
                cells[first + cell] = source[origin + cell]
