"""Saves the matplotlib figures that a program shows or leaves open, whichever back end it chose."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PYPLOT = "matplotlib.pyplot"

folder = ""
"""Where the runner will look for this job's figures."""


def save_open(*_: object, **__: object) -> None:
    """Also stands in for `pyplot.show`, after which a script's figures are closed."""
    if pyplot := sys.modules.get(PYPLOT):
        for number in pyplot.get_fignums():
            _save(pyplot.figure(number))
        pyplot.close("all")


def _save(figure: "Any", *_: object, **__: object) -> None:
    """A figure keeps its file, so one that is shown and then left open is returned once."""
    try:
        os.makedirs(folder, exist_ok=True)
        path = vars(figure).get("_toolbelt_path", "")
        if os.path.dirname(path) != folder:
            path = figure._toolbelt_path = f"{folder}/figure-{len(os.listdir(folder)) + 1}.png"
        figure.savefig(path, format="png", bbox_inches="tight")
    except Exception as error:
        print(f"A figure could not be drawn: {error}", file=sys.stderr)


class _PyplotFinder:
    """Replaces `show` as soon as pyplot has been imported."""

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        if name != PYPLOT:
            return None
        spec = sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_patch(pyplot: "Any") -> None:
                execute(pyplot)
                pyplot.show, pyplot.Figure.show = save_open, _save

            spec.loader.exec_module = execute_and_patch
        return spec


def watch_for_pyplot() -> None:
    sys.meta_path.insert(0, _PyplotFinder())
