"""Lines of text in ANSI colours, made of cells."""

BOLD, DIM, RED, BLUE = "1", "2", "1;31", "1;34"

Cell = tuple[str, str]  # text and style


def length(cells: list[Cell]) -> int:
    return sum(len(text) for text, _ in cells)


def padded(cells: list[Cell], width: int) -> list[Cell]:
    return [*cells, (" " * (width - length(cells)), "")]


def joined(lines: list[list[Cell]], width: int) -> str:
    """Lines of one width let a player draw each frame over the last."""
    return "".join("".join(map(_styled, padded(line, width))) + "\n" for line in lines)


def _styled(cell: Cell) -> str:
    text, style = cell
    return f"\x1b[{style}m{text}\x1b[0m" if text and style else text
