"""Writing a first grid and site for the user to edit."""

from pathlib import Path

from harness.core.errors import InputError
from harness.core.locations import GRIDS, shipped
from harness.planning.grid import usable_as_folder

_TEMPLATES = Path(__file__).parent.parent / "templates"


def write_templates(name: str) -> tuple[Path, Path, bool]:
    """Writes the grid `name`, and site.yaml unless it exists. Returns both paths, and whether the site was written."""
    grid = Path(name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")
    site = grid.with_name("site.yaml")
    if grid == site:
        raise InputError("site.yaml is the site's name. Give the grid another.")
    try:
        usable_as_folder(grid.stem)
    except ValueError as error:
        raise InputError(f"'{grid.stem}' cannot name a sweep: {error}.") from error
    if not _write_new(shipped(GRIDS).get(name.lower(), _TEMPLATES / "grid.yaml"), grid):
        raise InputError(f"{grid} exists already. Give another name, as in `wsd init mine`.")
    return grid, site, _write_new(_TEMPLATES / "site.yaml", site)


def _write_new(template: Path, path: Path) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(template.read_bytes())
    except OSError as error:
        if not path.exists() or not isinstance(error, FileExistsError):
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        return False
    return True
