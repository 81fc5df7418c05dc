from rich.console import Console


def console() -> Console:
    """Prints text as it is, so paths keep their brackets and long commands can be pasted."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
