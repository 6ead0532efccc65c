"""Redraw the manual's pictures from the code that stands above each.

python docs/make_images.py [PAGE ...]
"""

import contextlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parent
# A block of code, and the picture that follows it, if one does.
BLOCK = re.compile(r"```(python|bash)\n(.*?)```\n(?:\n!\[[^\]]*\]\(([^)]+)\))?", re.DOTALL)


def redraw(page: Path) -> None:
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    if not any(picture for _, _, picture in blocks):
        return
    namespace: dict[str, object] = {}
    for language, code, picture in blocks:
        if language == "bash":
            subprocess.run(["bash", "-ec", code], check=True)
        else:
            exec(code, namespace)
        if picture:
            path = page.parent / picture
            plt.savefig(path, dpi=110)
            Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path)
        plt.close("all")


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.rglob("*.md")):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            redraw(page)
