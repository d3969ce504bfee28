"""Every re-identification method on VIPeR, PRID, CAVIAR4REID and i-LIDS, beside the published figures.

Usage: python scripts/compare_reid.py REID [--only METHOD...] [--brownian BINARY]

REID has the folders viper, prid2011, caviar4reid and ilids, with names like 0042_c1_000.png. It prints the table of
docs/papers.md: rank 1 / 5 / 10 in percent, over 10 trials.
"""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from common import Command

RANKS = [1, 5, 10]
TRIALS = 10


class Column(NamedTuple):
    title: str
    folder: str
    shots: int = 1


COLUMNS = [
    Column("VIPeR", "viper"),
    Column("PRID", "prid2011"),
    Column("CAVIAR4REID", "caviar4reid"),
    Column("CAVIAR4REID, 5 shots", "caviar4reid", 5),
    Column("i-LIDS, 2 shots", "ilids", 2),
]


class Row(NamedTuple):
    method: str
    # By column. Zhang et al.'s Table I, and Bąk et al.'s Tables III, IV and VI.
    published: dict[int, str]
    learn: str = "nothing"
    halves: bool = False


ROWS = {
    "Half the people tested": [
        Row("hierarchical", {}, "metric", True),
        Row("hierarchical", {}, "means", True),
        Row("hierarchical", {}, "nothing", True),
        Row("fusion", {0: "37.3 / 71.7 / 83.7"}, "metric", True),
        Row("fusion-hsv", {0: "30.1 / 63.1 / 76.9"}, "metric", True),
        *(Row(f"fusion-{feature}", {}, "metric", True) for feature in ["covariance", "lbp", "hog"]),
    ],
    "All the people tested": [
        Row("hierarchical", {}),
        Row("mrcg", {4: "48.8 / 75.1 / 83.8"}),
        Row("brownian", {1: "11.4 / 28.1 / 40.2", 2: "8.6 / 27.3 / 46.6", 3: "12.9 / 33.2 / 53.5"}),
        Row("covariance", {1: "11.4 / 25.6 / 35.4", 2: "6.9 / 16.4 / 35.4", 3: "8.1 / 23.7 / 45.1"}),
        Row("colour", {1: "8.2 / 17.9 / 27.1", 2: "9.2 / 24.9 / 42.8", 3: "18.3 / 51.2 / 65.5"}),
        Row("lbp", {1: "10.0 / 23.1 / 29.2", 2: "3.1 / 15.1 / 32.8", 3: "5.2 / 24.3 / 38.9"}),
        Row("hog", {1: "9.6 / 20.8 / 28.1", 2: "4.0 / 13.7 / 26.1", 3: "9.0 / 28.1 / 44.5"}),
    ],
}


def curve(command: Command, folder: Path, row: Row, shots: int) -> list[float]:
    options = [f"--method={row.method}", f"--learn={row.learn}", f"--shots={shots}", *["--halves"] * row.halves]
    found = json.loads(command.text("reid", "eval", folder, *options, f"--trials={TRIALS}", "--json"))
    # PRID's protocol is from the first camera to the second, whose other people make a gallery of 649.
    scores = found["camera_pairs"][0] if folder.name == "prid2011" else found
    return [scores["cmc"][rank - 1] for rank in RANKS]


def percent(rates: list[float]) -> str:
    return " / ".join(f"{100 * rate:.1f}" for rate in rates)


def with_shared_shots(command: Command, ilids: Path) -> list[float]:
    """MRCG when a person's two signatures each draw their two shots from all of them."""
    shots = defaultdict(list)
    for path in sorted(ilids.resolve().glob("*_c0_*")):
        shots[path.name.split("_")[0]].append(path)
    curves = []
    for trial in range(TRIALS):
        folder, draw = command.folder / f"shared-{trial}", random.Random(trial)
        folder.mkdir()
        for person, paths in shots.items():
            for camera in [1, 2]:
                for shot, path in enumerate(draw.sample(paths, 2)):
                    (folder / f"{person}_c{camera}_{shot}{path.suffix}").symlink_to(path)
        curves.append(curve(command, folder, Row("mrcg", {}), 2))
    return [sum(rates) / TRIALS for rates in zip(*curves, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reid", type=Path)
    parser.add_argument("--only", nargs="+", metavar="METHOD")
    parser.add_argument("--brownian", default="target/release/brownian")
    arguments = parser.parse_args()

    print(f"| method | learns | {' | '.join(column.title for column in COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 2)}")
    with tempfile.TemporaryDirectory() as scratch:
        command = Command(arguments.brownian, Path(scratch))
        for protocol, rows in ROWS.items():
            print(f"| **{protocol}** |{' |' * (len(COLUMNS) + 1)}")
            for row in rows:
                if arguments.only and row.method not in arguments.only:
                    continue
                cells = [percent(curve(command, arguments.reid / it.folder, row, it.shots)) for it in COLUMNS]
                print(f"| `{row.method}` | {row.learn} | {' | '.join(cells)} |", flush=True)
                if row.method == "mrcg":
                    shared = percent(with_shared_shots(command, arguments.reid / "ilids"))
                    print(f"| with shared shots |{' |' * len(COLUMNS)} {shared} |", flush=True)
                if row.published:
                    cells = [row.published.get(column, "") for column in range(len(COLUMNS))]
                    print(f"| *published* | | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
