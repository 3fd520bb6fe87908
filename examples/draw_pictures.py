"""Draw the manual's pictures: for each page, the `result` of its first Python snippet."""

import argparse
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ("equality", "monotonicity", "convexity", "trend", "periodicity", "change", "proportionality", "fit", "hourly")


def draw(page: Path, picture: Path) -> None:
    namespace = {}
    exec(page.read_text("utf-8").split("```python\n")[1].split("```")[0], namespace)
    namespace["result"].plot()[0].figure.savefig(picture, dpi=100)
    pyplot.close("all")
    # A palette makes the file a third of the size.
    Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(exist_ok=True)
    matplotlib.use("agg")
    for name in PAGES:
        draw(DOCS / f"{name}.md", folder / f"{name}.png")
