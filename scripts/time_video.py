"""Measure `brownian detect -` on a long pipe: its speed, its memory, and how soon each line comes.

Usage: python scripts/time_video.py [--frames 10000] [--size 640x480] [--threads N] [--photo PHOTO]

The frames pan across a photo. Memory is read from /proc, so this needs Linux.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import threading
import time
from pathlib import Path
from typing import IO

import cv2
import numpy as np

PAN_FRAMES, PACED_FRAMES = 50, 200


def y4m(photo: Path, width: int, height: int) -> tuple[bytes, list[bytes]]:
    wide = cv2.resize(np.asarray(cv2.imread(str(photo))), (width + 2 * PAN_FRAMES, height))
    views = (wide[:, 2 * step : 2 * step + width] for step in range(PAN_FRAMES))
    frames = [b"FRAME\n" + cv2.cvtColor(view, cv2.COLOR_BGR2YUV_I420).tobytes() for view in views]
    return f"YUV4MPEG2 W{width} H{height} F25:1 C420jpeg\n".encode(), frames


def send(pipe: IO[bytes], frames: list[bytes], count: int) -> None:
    for frame in itertools.islice(itertools.cycle(frames), count):
        pipe.write(frame)
    pipe.flush()


def peak_mebibytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--brownian", default="target/release/brownian")
    parser.add_argument("--photo", type=Path, default=Path("samples/street.png"))
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--size", default="640x480")
    parser.add_argument("--threads")
    options = parser.parse_args()

    header, frames = y4m(options.photo, *map(int, options.size.split("x")))
    command = [options.brownian, "detect", "-", "--format=jsonl", "--backend=cpu"]
    command += [f"--threads={options.threads}"] if options.threads else []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin and child.stdout
        child.stdin.write(header)
        start = time.perf_counter()
        threading.Thread(target=send, args=(child.stdin, frames, options.frames)).start()
        for number in range(options.frames):
            assert json.loads(child.stdout.readline())["frame"] == number
            if (number + 1) % (options.frames // 10) == 0:
                print(f"peak memory after {number + 1} frames: {peak_mebibytes(child.pid):.1f} MiB")
        print(f"{options.frames / (time.perf_counter() - start):.0f} frames of {options.size} a second")

        # The next frame waits for this one's line, so a line that was held back would never come.
        delays = []
        for _ in range(PACED_FRAMES):
            send(child.stdin, frames, 1)
            start = time.perf_counter()
            child.stdout.readline()
            delays.append(1000 * (time.perf_counter() - start))
        print(
            f"from a frame's last byte to its line: median {statistics.median(delays):.1f} ms, most {max(delays):.1f}"
        )


if __name__ == "__main__":
    main()
