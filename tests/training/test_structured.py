"""`foreword experiment`: its data, its checkers and its runs."""

import json
import random
from itertools import combinations, islice, product

import numpy as np
import pytest
import torch
from foreword.errors import InvalidFile
from foreword.logic import PAD, OutputConstraint, grid_path
from foreword.training.experiments import sudoku_data, terrain_data
from foreword.training.experiments.experiment import experiment, trained
from foreword.training.experiments.grids import Grids
from foreword.training.experiments.problem import Examples, Recipe
from foreword.training.experiments.sudoku import Sudoku
from foreword.training.experiments.terrain import Terrain

CPU = torch.device("cpu")


def grid_lines():
    """Straight paths along a row, whose edges are 0 to 11, or down a column, whose edges are 12 to 23."""
    for line, (first, last), down in product(range(4), combinations(range(4), 2), (0, 1)):
        ends = [at * 4 + line if down else line * 4 + at for at in (first, last)]
        path = "-".join(str(12 * down + 3 * line + at) for at in range(first, last))
        yield f"{12 * (1 - down) + 3 * line + first},{ends[0]}-{ends[1]},{path}"


@pytest.fixture
def grids(tmp_path):
    (path := tmp_path / "grids.data").write_text("\n".join(grid_lines()))
    return path


def puzzle_lines(count=10):
    examples = sudoku_data._examples([sudoku_data._puzzle(random.Random(at), 6) for at in range(count)])
    for boards in zip(examples.given.tolist(), examples.targets.tolist(), strict=True):
        yield ",".join("".join(str(digit + 1) for digit in board) for board in boards)


@pytest.fixture
def warcraft(tmp_path):
    (folder := tmp_path / "warcraft/12x12").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for name in ("train", "val", "test"):
        costs = rng.choice([0.8, 9.2], (24, 4, 4))
        maps = (costs * 25).astype(np.uint8).repeat(2, 1).repeat(2, 2)[..., None].repeat(3, 3)
        np.save(folder / f"{name}_maps_part0.npy", maps[:5])
        np.save(folder / f"{name}_maps_part1.npy", maps[5:])
        np.save(folder / f"{name}_shortest_paths.npy", terrain_data.cheapest_paths(costs).astype(np.uint8))
        np.save(folder / f"{name}_vertex_weights.npy", costs.astype(np.float16))
    return folder


def walks(rows, columns, cells=((0, 0),)):
    if cells[-1] == (rows - 1, columns - 1):
        yield cells
    for down, right in ((0, 1), (1, 0), (1, 1)):
        if (cell := (cells[-1][0] + down, cells[-1][1] + right))[0] < rows and cell[1] < columns:
            yield from walks(rows, columns, (*cells, cell))


def test_a_generated_path_is_the_cheapest_of_all():
    costs = np.random.default_rng(0).choice([0.8, 1.2, 5.3], (30, 4, 5))
    for its, path in zip(costs, terrain_data.cheapest_paths(costs), strict=True):
        totals = {walk: sum(its[cell] for cell in walk) for walk in walks(4, 5)}
        assert totals[tuple(map(tuple, np.argwhere(path)))] == pytest.approx(min(totals.values()))


def test_a_generated_puzzle_has_one_solution():
    for seed in range(10):
        puzzle, solution = sudoku_data._puzzle(random.Random(seed), 40)
        board = np.array(solution).reshape(9, 9)
        units = np.concatenate([board, board.T, board.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)])
        assert (np.sort(units) == np.arange(9)).all() and puzzle.count(PAD) == 40
        assert list(sudoku_data.solutions(puzzle)) == [solution]
    assert len({tuple(it) for it in islice(sudoku_data.solutions([PAD] * 27 + solution[27:]), 6)}) == 6


def test_the_grids_checker_agrees_with_the_circuit(grids):
    torch.manual_seed(0)
    problem, constraint = Grids(grids), OutputConstraint(grid_path(4, 4), 40)
    examples = problem.splits.train[torch.arange(2_000) % len(problem.splits.train)]
    outputs = examples.targets ^ ((torch.rand(2_000, 40) < 0.05) & (examples.given == PAD))
    valid = problem.marks(outputs, examples)["consistency"]
    assert torch.equal(valid, constraint.holds(outputs)) and 0 < valid.sum() < len(valid)


def test_no_graph_is_in_two_splits(grids):
    splits = vars(Grids(grids).splits).values()
    graphs = [{tuple(row[:24]) for row in split.given.tolist()} for split in splits]
    assert sum(map(len, splits)) == 48 and sum(map(len, graphs)) == len(set.union(*graphs)) == 24


def test_a_path_is_exact_if_it_is_valid_and_as_cheap(warcraft):
    problem = Terrain(terrain_data.read_warcraft(warcraft))
    target, tie, dearer, broken = (
        [[1, 0, 0], [1, 0, 0], [0, 1, 1]],
        [[1, 1, 0], [0, 0, 1], [0, 0, 1]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[1, 0, 0], [0, 0, 0], [0, 0, 1]],
    )
    targets, costs = torch.tensor([target] * 4), torch.tensor([[[1.0, 1, 1], [1, 9, 1], [1, 1, 1]]] * 4)
    examples = Examples(targets, targets, torch.full_like(targets, PAD), costs)
    marks = problem.marks(torch.tensor([target, tie, dearer, broken]), examples)
    assert marks["exact"].tolist() == [True, True, False, False]
    assert marks["consistency"].tolist() == [True, True, True, False]
    assert (9 * marks["hamming"]).round().tolist() == [9, 5, 6, 7]


def test_a_warcraft_path_that_turns_back_is_valid_but_not_trained_on(warcraft, caplog):
    paths = np.load(file := warcraft / "train_shortest_paths.npy")
    paths[0] = [[1, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 1, 1]]
    np.save(file, paths)
    problem = Terrain(terrain_data.read_warcraft(warcraft.parent))
    assert len(problem.splits.train) == 23 and "1 of 24" in caplog.text
    assert problem.valid(torch.tensor(paths[0]), None)


def test_grids_and_puzzles_as_a_spreadsheet_saves_them(grids, tmp_path):
    (saved := tmp_path / "saved.csv").write_text(grids.read_text().replace(",", ";") + "\n;;\n")
    assert Grids(saved).splits.train.targets.equal(Grids(grids).splits.train.targets)
    (plain := tmp_path / "plain").write_text("\n".join(lines := list(puzzle_lines())))
    saved.write_text("\n".join(["Puzzles", "", "quizzes,solutions", *lines, ","]))
    assert sudoku_data.read_puzzles(saved).train.given.equal(sudoku_data.read_puzzles(plain).train.given)


@pytest.mark.parametrize("kind", ["grids", "warcraft"])
def test_paths_from_the_command_line(run, home, request, kind):
    flags = ["--data", request.getfixturevalue(kind), "--epochs", 2, "--seeds", 2, "--json"]
    status, out, err = run("experiment", "paths", *flags)
    figures = json.loads(out)
    assert status == 0 and list(figures) == ["independent", "semantic_loss", "spl", "overparameterised_spl"]
    for name in ("spl", "overparameterised_spl"):
        assert (figures[name]["consistency"], figures[name]["consistency_spread"]) == (100, 0)
    assert figures["independent"]["consistency"] < 100
    [picture] = (home / "experiments").iterdir()
    assert picture.read_bytes().startswith(b"\x89PNG") and str(picture) in err


def test_sudoku_is_learnt_from_the_command_line(run, home, tmp_path):
    (data := tmp_path / "puzzles.csv").write_text("\n".join(["quizzes,solutions", *puzzle_lines(100)]))
    flags = ["--data", data, "--epochs", 8, "--batch-size", 8, "--picture", tmp_path / "new/boards.svg"]
    status, out, _ = run("experiment", "sudoku", *flags)
    title, _, *rows = out.splitlines()
    assert status == 0 and title == "Percent of 20 test examples, after training on 60"
    assert [row.split()[0] for row in rows] == list(Sudoku.METHODS)
    assert all(float(row.split()[2]) > 50 for row in rows)  # a guess gets a ninth of the blanks
    assert "pseudo_semantic_loss" in (tmp_path / "new/boards.svg").read_text()


@pytest.mark.parametrize(("plain", "taught"), [Sudoku.METHODS[:2], Sudoku.METHODS[2:]])
def test_a_loss_adds_to_its_baseline_and_ignores_padding(tmp_path, plain, taught):
    (data := tmp_path / "puzzles").write_text("\n".join(puzzle_lines()))
    problem = Sudoku(sudoku_data.read_puzzles(data))
    batch = problem.splits.train[:2]
    batch.given[0] = batch.inputs[0] = batch.targets[0]  # so that the first row is all padding

    def method(name):
        torch.manual_seed(0)
        return problem.method(name)

    assert method(taught).loss(batch).tolist() == pytest.approx([0, method(plain).loss(batch[1:]).item()])
    solved, unsolved = method(taught).violation(batch.inputs, batch.given)
    assert solved == 0 and unsolved > 1 and method(plain).violation(batch.inputs, batch.given) is None


def test_answers_past_the_labelled_ones_are_not_read(grids):
    problem, recipe = Grids(grids), Recipe(3, 4, 0.01, 1, labelled=8)

    def weights(name):
        return trained(problem, name, recipe, 0, CPU, lambda *_: None).network.logits.weight

    plain, taught = weights("independent"), weights("semantic_loss")
    problem.splits.train.targets[8:] = 1
    assert torch.equal(weights("semantic_loss"), taught)
    problem.splits.train.inputs[8:] = 1
    assert torch.equal(weights("independent"), plain) and not torch.equal(weights("semantic_loss"), taught)


def test_a_stopped_experiment_goes_on_from_its_last_run(home, grids):
    arguments, notes = (Grids(grids), ["independent", "spl"], Recipe(2, 16, 0.01, 1), range(1), CPU), []

    def stop(stage, done, total, note):
        if note.startswith("spl"):
            raise KeyboardInterrupt

    whole = experiment(*arguments)
    with pytest.raises(KeyboardInterrupt):
        experiment(*arguments, stop)
    assert experiment(*arguments, lambda *report: notes.append(report[3])).figures == whole.figures
    assert set(notes) == {"spl, seed 0"} and not list((home / "checkpoints").iterdir())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0;1;2", "line 1: must be `removed edges"),
        ("30,0-1,0", "edges are 0 to 23"),
        ("0,0-1,0", "does not join"),
        ("5,0-2,0", "does not join"),
        ("5,0-1,0", "at least 5"),
    ],
)
def test_a_bad_grid_file(grids, line, cause):
    grids.write_text(line)
    with pytest.raises(InvalidFile, match=cause):
        Grids(grids)


def test_a_bad_sudoku_file(tmp_path):
    (puzzle, solution), (_, other) = (line.split(",") for line in puzzle_lines(2))
    for line, cause in {
        puzzle: "81 digits",
        f"{solution},{puzzle}": "no blank",
        f"{puzzle},{other}": "solve",
    }.items():
        (data := tmp_path / "puzzles").write_text(f"{puzzle.replace('0', '.')} {solution}\n{line}")
        with pytest.raises(InvalidFile, match=f"line 2: .*{cause}"):
            sudoku_data.read_puzzles(data)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (None, "needs val_maps.npy and val_shortest_paths.npy"),
        (np.ones((24, 3, 3)), r"not \[24, 8, 8, 3\], \[24, 3, 3\]"),
        (np.full((24, 4, 4), 2), "only 0 and 1"),
        (np.array([{}]), "as an array of numbers"),
    ],
)
def test_bad_warcraft_files(warcraft, array, cause):
    (file := warcraft / "val_shortest_paths.npy").unlink()
    if array is not None:
        np.save(file, array)
    with pytest.raises(InvalidFile, match=cause):
        terrain_data.read_warcraft(warcraft)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--method", "rnn"], "must be one of independent"),
        (["--examples", 5], "only to generated data"),
        (["--picture", "a.txt"], ".png"),
        (["--weight", "nan"], "weight"),
    ],
)
def test_bad_flags(run, home, grids, flags, cause):
    status, _, err = run("experiment", "paths", "--data", grids, *flags)
    assert status == 2 and cause in err
