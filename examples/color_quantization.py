"""Redraw a photo in a few colors, and compare k-means' palette with that of median cut."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageOps

from kmcore import KMeans, assign


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("photo", type=Path, nargs="?", help="without one, a picture is generated")
    add("--colors", type=int, default=16)
    add("--output", type=Path, default=Path("quantized.png"), help="the photo with its palette")
    add("--picture", type=Path, default=Path("color_quantization.png"))
    options = parser.parse_args()
    if not 2 <= options.colors <= 256:
        parser.error("--colors must be from 2 to 256, which is what a PNG palette holds")
    photo = read(options.photo) if options.photo else generate()

    quantized = quantize(photo, options.colors)
    quantized.save(options.output, "PNG")
    versions = {"Median cut": photo.quantize(options.colors), "k-means": quantized}
    print("| Palette | Colors | Root mean square error, of 255 |\n" + "|---" * 3 + "|")
    for name, version in versions.items():
        errors = np.asarray(version.convert("RGB"), float) - np.asarray(photo)
        print(f"| {name} | {len(version.getcolors())} | {np.sqrt(np.mean(errors**2)):.2f} |")

    figure = Figure(figsize=(9, 0.4 + 3 * photo.height / photo.width), dpi=80, layout="constrained")
    panels = {"Photo": photo, **versions}
    for axes, (name, version) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axes.imshow(version.convert("RGB"))
        axes.set_title(name)
        axes.set_axis_off()
    figure.savefig(options.picture)


def read(path: Path) -> Image.Image:
    with Image.open(path) as file:
        return ImageOps.exif_transpose(file).convert("RGB")


def generate() -> Image.Image:
    """Return smooth waves of color."""
    y, x = np.mgrid[:300, :400] / 100
    channels = np.sin([x + y, 1.5 * x - y, np.hypot(x - 2, y - 1.5) * 2])
    return Image.fromarray((127.5 * (1 + np.moveaxis(channels, 0, 2))).astype(np.uint8))


def quantize(photo: Image.Image, n_colors: int) -> Image.Image:
    """Return the photo with a palette of at most so many colors."""
    pixels = np.asarray(photo).reshape(-1, 3)
    colors, counts = distinct(pixels)
    # Each color once, weighted by its pixels, is the same problem with far fewer rows.
    model = KMeans(min(n_colors, len(colors)), refine=True, random_state=0)
    palette = model.fit(colors, sample_weight=counts).cluster_centers_.round().astype(np.uint8)
    # Rounding moves the centers, so the pixels choose again.
    labels, _ = assign(pixels, palette)
    quantized = Image.frombytes("P", photo.size, labels.astype(np.uint8).tobytes())
    quantized.putpalette(palette.tobytes())
    return quantized


def distinct(pixels: NDArray[np.uint8]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each color and its count. As single numbers they sort much faster than as rows."""
    codes, counts = np.unique(np.ravel_multi_index(pixels.T, (256,) * 3), return_counts=True)
    return np.column_stack(np.unravel_index(codes, (256,) * 3)), counts


if __name__ == "__main__":
    main()
