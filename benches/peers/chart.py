#!/usr/bin/env python3
"""Draws the README's chart: how many times as fast as the fastest peer each headline job is.

Usage: chart.py DIR > docs/speed.svg, where `run.py chart` has filled DIR.
"""

import sys
from pathlib import Path
from xml.sax.saxutils import escape

from score import read_ours, read_peers

# A label, our benchmark, and the peers' name for the work.
JOBS = [
    ("Gradients and ranges", "gradients/cuda/16384x16384", "gradients+minmax 16384x16384"),
    ("Mesh twist", "twist/cuda/64000000x4", "twist 64000000 x 4"),
    ("Sparse × dense", "sparse/cuda/6000000x6", "sparse 6M x 6 . 3000 x 6"),
    ("Median 5×5", "median/cuda/u8_5", "median 5x5 8192^2 uint8"),
    ("Rotation", "rotate/cuda/rgba8", "rotate 30 bilinear 8192^2 RGBA8"),
    ("Convolution 5×5", "convolve/cuda/f32_5", "convolve 5x5 8192^2 float32"),
]
WIDTH, LABELS, LONGEST_BAR, ROW, TOP = 640, 170, 400, 30, 44


def chart(folder: Path) -> str:
    ours, peers = read_ours(folder), read_peers(folder)
    if missing := [label for label, name, work in JOBS if name not in ours or work not in peers]:
        sys.exit(f"{folder} lacks times for {', '.join(missing)}; measure them with run.py chart")
    gains = [(label, peers[work] / ours[name]) for label, name, work in JOBS]
    scale = LONGEST_BAR / max(gain for _, gain in gains)
    bottom, level = TOP + ROW * len(gains), LABELS + scale
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="14" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LABELS}" y="26" font-weight="bold">Times as fast as the fastest peer</text>',
    ]
    for index, (label, gain) in enumerate(gains):
        y, length = TOP + ROW * index, gain * scale
        parts += [
            f'<text x="{LABELS - 10}" y="{y + 16}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="22" fill="#2a7ab0"/>',
            f'<text x="{LABELS + length + 8:.0f}" y="{y + 16}">{gain:.1f}×</text>',
        ]
    parts += [
        f'<path d="M{level:.0f} {TOP - 6}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>',
        f'<text x="{level:.0f}" y="{bottom + 16}" text-anchor="middle">the peer</text>',
        "</svg>",
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(chart(Path(sys.argv[1])))
