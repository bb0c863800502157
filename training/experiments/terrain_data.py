"""Maps with their cheapest paths: generated, or from the files of the Warcraft data set."""

import re
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from ...errors import InvalidFile, cause_of
from ...logic import PAD
from .problem import Examples, Splits

_SIDE, _TILE = 12, 8  # cells of a generated map, and pixels of a cell
_HELD_OUT, _TEST = 500, 1_000
# Water, sand, grass, forest and rock, from low to high.
_COSTS = np.array([7.7, 1.2, 0.8, 5.3, 9.2])
_COLOURS = np.array(
    [[50, 90, 170], [190, 170, 120], [100, 160, 70], [40, 100, 50], [125, 120, 120]], np.uint8
)
_HEIGHTS = [-0.9, -0.4, 0.5, 1.1]  # between them, in standard deviations


def generated(train: int) -> Splits:
    """The held-out and test maps do not depend on how many are trained on."""
    return Splits(*(_maps(count, seed) for seed, count in enumerate((train, _HELD_OUT, _TEST))))


def _maps(count: int, seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    heights = gaussian_filter(rng.normal(size=(count, _SIDE, _SIDE)), (0, 1.2, 1.2), mode="wrap")
    kinds = np.digitize(heights / heights.std((1, 2), keepdims=True), _HEIGHTS)
    images = _COLOURS[kinds].repeat(_TILE, 1).repeat(_TILE, 2)
    images += rng.integers(60, size=images.shape, dtype=np.uint8)
    return _examples(images, cheapest_paths(_COSTS[kinds]), _COSTS[kinds])


def cheapest_paths(costs: np.ndarray) -> np.ndarray:
    """[E, R, C] → the same, 1 on the path. Steps go right, down or diagonally, which wins a tie."""
    (count, rows, columns), every = costs.shape, np.arange(len(costs))
    totals, steps = np.full((count, rows + 1, columns + 1), np.inf), np.array([[1, 1], [1, 0], [0, 1]])
    totals[:, 0, 0], taken = 0, np.zeros(costs.shape, int)
    for row, column in np.ndindex(rows, columns):
        before = totals[:, row + 1 - steps[:, 0], column + 1 - steps[:, 1]].round(6)
        taken[:, row, column] = before.argmin(1)
        totals[:, row + 1, column + 1] = before.min(1) + costs[:, row, column]
    paths, at = np.zeros(costs.shape, int), np.tile([rows - 1, columns - 1], (count, 1))
    for _ in range(rows + columns - 1):
        paths[every, *at.T] = 1
        at = np.maximum(at - steps[taken[every, *at.T]], 0)
    return paths


def read_warcraft(folder: Path) -> Splits:
    """Each of train, val and test has `…_maps`, `…_shortest_paths` and perhaps `…_vertex_weights.npy`."""
    folder = folder / "12x12" if (folder / "12x12").is_dir() else folder
    splits = [_split(folder, name) for name in ("train", "val", "test")]
    if len({(it.inputs.shape[1:], it.targets.shape[1:]) for it in splits}) > 1:
        raise InvalidFile(f"the train, val and test maps in {folder} differ in size")
    return Splits(*splits)


def _split(folder: Path, name: str) -> Examples:
    kinds = ("maps", "shortest_paths", "vertex_weights")
    images, paths, costs = (_array(folder, f"{name}_{kind}") for kind in kinds)
    if images is None or paths is None:
        raise InvalidFile(f"{folder} needs {name}_maps.npy and {name}_shortest_paths.npy")
    costs = np.full(paths.shape, np.nan) if costs is None else costs
    if not (
        (images.ndim, paths.ndim, images.shape[-1], len(images), costs.shape)
        == (4, 3, 3, len(paths), paths.shape)
        and min(paths.shape[1:]) > 1
        and not any(pixels % cells for pixels, cells in zip(images.shape[1:3], paths.shape[1:], strict=True))
    ):
        found = ", ".join(str(list(it.shape)) for it in (images, paths, costs))
        wanted = "[N, height, width, 3] for maps and [N, rows, columns] for the rest, in whole pixels a cell"
        raise InvalidFile(f"the {name} files in {folder} must be {wanted}, not {found}")
    if not np.isin(paths, (0, 1)).all():
        raise InvalidFile(f"{name}_shortest_paths.npy in {folder} must hold only 0 and 1")
    if images.dtype != np.uint8:
        images = (images * (255 if images.max() <= 1 else 1)).clip(0, 255).astype(np.uint8)
    return _examples(images, paths, costs)


def _array(folder: Path, stem: str) -> np.ndarray | None:
    """From one file, or from `…_part0.npy`, `…_part1.npy` and so on."""
    named = ((re.fullmatch(rf"{stem}_part(\d+)\.npy", path.name), path) for path in folder.iterdir())
    parts = {int(match[1]): path for match, path in named if match}
    files = [whole] if (whole := folder / f"{stem}.npy").exists() else [parts[at] for at in sorted(parts)]
    if not files:
        return None
    try:
        array = np.concatenate([np.load(path) for path in files])
        if not array.size or not np.isfinite(array).all():
            raise ValueError("it is empty, or holds NaN")
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise InvalidFile(f"cannot read {files[0]} as an array of numbers: {cause_of(error)}") from error
    return array


def _examples(images: np.ndarray, paths: np.ndarray, costs: np.ndarray) -> Examples:
    targets = torch.from_numpy(paths.astype(np.int64))
    given = torch.full_like(targets, PAD)
    return Examples(torch.from_numpy(images), targets, given, torch.from_numpy(costs.astype(np.float32)))
