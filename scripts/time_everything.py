"""Time every feature through every interface, beside its peer, and write the tables and the plot of the manual.

pip install ./bindings/python
cargo build --release --workspace --exclude brownian-python --lib --bins --examples
python scripts/time_everything.py PHOTOS [TABLE...] [--write]

PHOTOS is a folder of photos of people. Peak memory needs GNU time.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
from matplotlib import pyplot
from speed import ratios
from speed.features import Timed, time_features
from speed.rig import Rig
from threadpoolctl import threadpool_limits

PAGE = Path(__file__).resolve().parent.parent / "docs/performance.md"
INTERFACES = ["Rust", "C", "Python", "command"]


def milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{1e3 * seconds:,.0f}" if seconds > 0.1 else f"{1e3 * seconds:.3g}"


def features(rig: Rig) -> Iterator[ratios.Row]:
    yield ["job", *INTERFACES, "its peak, MiB", "peer", "the peer's"]
    timed = []
    for job in time_features(rig):
        timed.append(job)
        peer = [job.peer[0], milliseconds(job.peer[1])] if job.peer else ["", ""]
        yield [job.title, *(milliseconds(job.seconds.get(way)) for way in INTERFACES), f"{job.mebibytes:,.0f}", *peer]
    plot(timed, rig.folder / "speed.svg")


def plot(timed: list[Timed], path: Path) -> None:
    gains = {job.title: job.peer[1] / job.seconds["Python"] for job in timed if job.peer}
    with pyplot.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure, axes = pyplot.subplots(figsize=(8, 0.26 * len(gains) + 0.7), layout="constrained")
        bars = axes.barh(list(gains), [gain - 1 for gain in gains.values()], left=1)
        axes.bar_label(bars, [f"{gain:.1f}" for gain in gains.values()], padding=2)
        axes.set(xscale="log", xlabel="times as fast as the peer, both from Python on one thread")
        axes.margins(x=0.1, y=0.01)
        axes.invert_yaxis()
        figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


TABLES: dict[str, Callable[[Rig], Iterator[ratios.Row]]] = {
    "peers": ratios.beside_peers,
    "features": features,
    "threads": ratios.two_threads,
    "shapes": ratios.odd_shapes,
    "growth": ratios.ten_times,
    "start-up": ratios.start_up,
    "stages": ratios.stages,
}


def markdown(rows: Iterator[ratios.Row]) -> Iterator[str]:
    for index, row in enumerate(rows):
        yield f"| {' | '.join(row)} |"
        if index == 0:
            yield "|---" * len(row) + "|"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--write", action="store_true", help=f"put the results in {PAGE.name}")
    options = parser.parse_intermixed_args()

    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        rig = Rig(options.build.resolve(), options.photos, Path(folder))
        for table in options.tables:
            text = ""
            for line in markdown(TABLES[table](rig)):
                print(line, flush=True)
                text += line + "\n"
            print()
            if options.write:
                before, mark, after = PAGE.read_text().partition(f"<!-- {table} -->\n")
                PAGE.write_text(before + mark + text + re.sub(r"\A(\|.*\n)*", "", after))
        for drawing in rig.folder.glob("*.svg") if options.write else []:
            PAGE.with_name(drawing.name).write_bytes(drawing.read_bytes())


if __name__ == "__main__":
    main()
