"""Runs a file in a forked interpreter as `python3 -u file.py` would."""

import os
import sys

from . import python_figures

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def new_main() -> "ModuleType":
    """The zygote's own is frozen: at exit, nothing in it would be collected and no file flushed."""
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main).update(__builtins__=sys.modules["builtins"], __annotations__={})
    return main


def run(path: str) -> None:
    main = new_main()
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    sys.argv[:] = [path]
    sys.orig_argv[2:] = [path]
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        failure = error
    else:
        return
    finally:
        python_figures.save_open()
    show(failure)
    sys.exit(130 if isinstance(failure, KeyboardInterrupt) else 1)


def show(error: BaseException) -> None:
    """Print a traceback that starts at the user's own code."""
    traceback, ours = error.__traceback__, os.path.dirname(__file__)
    while traceback and traceback.tb_frame.f_code.co_filename.startswith(ours):
        traceback = traceback.tb_next
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
