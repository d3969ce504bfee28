"""Compare our conversion of each kind of Y4M to RGB with ffmpeg's own.

Usage: python scripts/compare_with_ffmpeg.py PHOTO [--brownian target/release/brownian]

ffmpeg is asked for exact rounding and, as we do, to repeat each chroma sample over its pixels.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

FORMATS = ["yuv420p", "yuv422p", "yuv444p", "gray", "yuv420p10le", "yuv422p10le", "yuv444p10le", "gray10le"]
FORMATS += ["yuv420p12le", "yuv444p16le"]
MOST_LEVELS = 1


def ffmpeg(source: Path, options: str, target: Path) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options.split(), target], check=True)


def differences(brownian: str, photo: Path, pixels: str, colour_range: str) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video, theirs = folder / "clip.y4m", folder / "theirs.png"
        ffmpeg(photo, f"-vf scale=642:482:out_range={colour_range} -pix_fmt {pixels} -strict -1", video)
        exact = "flags=neighbor+accurate_rnd+full_chroma_int"
        # ffmpeg takes 8-bit grey as full range whatever its tag, so it gets the same luma with blank chroma.
        as_yuv = "mergeplanes=0x000000:yuv444p,lutyuv=y=val:u=128:v=128," if pixels == "gray" else ""
        ffmpeg(video, f"-vf {as_yuv}scale=in_range={colour_range}:{exact} -pix_fmt rgb24", theirs)
        # No box reaches this threshold, so the drawing is the frame itself.
        command = [brownian, "detect", str(video), "--threshold=inf", "--draw", name]
        subprocess.run(command, check=True, capture_output=True)
        ours = folder / "clip.boxes" / "000000.png"
        gaps = np.abs(np.asarray(cv2.imread(str(ours)), int) - np.asarray(cv2.imread(str(theirs)), int))
    return int(gaps.max()), float(gaps.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--brownian", default="target/release/brownian")
    options = parser.parse_args()

    worst = 0
    for pixels, colour_range in itertools.product(FORMATS, ["limited", "full"]):
        largest, mean = differences(options.brownian, options.photo, pixels, colour_range)
        print(f"{pixels:12} {colour_range:8} largest difference {largest}, mean {mean:.3f}")
        worst = max(worst, largest)
    sys.exit(worst > MOST_LEVELS)


if __name__ == "__main__":
    main()
