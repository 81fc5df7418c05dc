from rich.console import Console


def console(*, stderr: bool = False) -> Console:
    """Prints text as it is, so paths keep their brackets and long commands can be pasted."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
