"""Prints Markdown tables, one row at a time."""


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str | float) -> None:
    """Print numbers with two decimals."""
    print(
        "|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells), "|", flush=True
    )
