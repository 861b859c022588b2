from pathlib import Path


def favourite():
    return int(Path("agents/favourite.txt").read_text())
