"""The cells that `against` names, which the other cells are compared with."""

from simon.core.errors import SimonError, join_names
from simon.results.exhibits import Cell, Exhibit
from simon.results.experiments import Experiment, matches
from simon.results.grid import PlannedGrid
from simon.results.leave_out import LeftOutError


def require_against(experiment: Experiment) -> None:
    if not experiment.against:
        raise ValueError(f"`show: {experiment.show}` needs a baseline, as `against`.")


def require_comparison(grid: PlannedGrid, as_one_pair: bool = False) -> None:
    """Raise unless the grid has a baseline and another cell. With `as_one_pair`, it may have no more."""
    baselines = [cell for cell in grid.cells if matches(cell.labels, grid.experiment.against)]
    has_both = 0 < len(baselines) < len(grid.cells)
    has_too_many = as_one_pair and len(grid.cells) > 2
    if has_both and not has_too_many:
        return
    if grid.left_out:
        raise LeftOutError(join_names(grid.left_out))
    raise SimonError(f"`show: {grid.experiment.show}` needs the cell of `against`, and one other.")


def baseline_of(exhibit: Exhibit, cell: Cell) -> int | None:
    """Return the index of the cell that this one is tested against. A baseline has none itself."""
    wanted = cell.labels | exhibit.experiment.against
    if matches(cell.labels, wanted):
        return None
    for index, other in enumerate(exhibit.cells):
        if matches(other.labels, wanted):
            return index
    return None


def pair_of(exhibit: Exhibit) -> tuple[Cell, Cell]:
    """Return the cell under study and its baseline, of an exhibit that has just these two."""
    first, second = exhibit.cells
    if baseline_of(exhibit, first) is None:
        return second, first
    return first, second
