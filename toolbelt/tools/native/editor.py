"""`str_replace_editor`. The editing itself is in `sandbox_images/runner/files/editor.py`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from toolbelt.files.arguments import FilePath, Text
from toolbelt.tools.call import Call
from toolbelt.tools.definition import Arguments, Capability, Tool, Touches

_PARAMETERS = {
    "view": ("view_range",),
    "create": ("file_text",),
    "str_replace": ("old_str", "new_str"),
    "insert": ("insert_line", "new_str"),
    "undo": (),
}
_CAPABILITIES = {
    "view": (Capability.READ,),
    # An edit's reply shows the lines around it.
    "str_replace": (Capability.READ, Capability.WRITE),
    "insert": (Capability.READ, Capability.WRITE),
}


class EditorArguments(Arguments):
    command: Literal["view", "create", "str_replace", "insert", "undo", "undo_edit"]
    path: FilePath
    """A file in the workspace or, for `view`, a folder."""
    file_text: Text | None = None
    """For `create`: the new file's text."""
    old_str: Text | None = None
    """For `str_replace`: text that occurs exactly once."""
    new_str: Text | None = None
    """For `str_replace`: what replaces it; leave out to delete it. For `insert`: the lines to add."""
    insert_text: Text | None = None
    """Another name for `new_str`."""
    insert_line: Annotated[int, Field(ge=0)] | None = None
    """For `insert`: the line to add after; 0 is the start of the file."""
    view_range: Annotated[list[int], Field(min_length=2, max_length=2)] | None = None
    """For `view`: the first and last line, counted from 1. A last line of -1 is the end of the file."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.command == "undo_edit":
            self.command = "undo"
        if self.new_str and self.insert_text and self.new_str != self.insert_text:
            raise ValueError("Pass 'new_str' or 'insert_text', not both")
        self.new_str = self.insert_text or self.new_str
        if self.command == "str_replace":
            self.new_str = self.new_str or ""
            if self.old_str == "":
                raise ValueError("'old_str' is empty. To add text, use the 'insert' command")
        elif self.new_str is None:
            self.new_str = self.insert_text
        if self.command == "view":
            first, last = self.view_range = self.view_range or [1, -1]
            if first < 1 or (last < first and last != -1):
                raise ValueError("'view_range' must be [first, last], counted from 1, or [first, -1]")
        for name, value in self.parameters().items():
            if value is None:
                raise ValueError(f"Missing '{name}' argument")
        return self

    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARAMETERS[self.command]}


class Editor(Tool[EditorArguments, str]):
    id = "str_replace_editor"
    name = "Text Editor"
    description = (
        "View, create and edit files in the workspace. `view` shows a file's lines as `<n>: <text>`, or a "
        "folder's contents. `create` makes a file that does not exist yet. `str_replace` replaces text that "
        "occurs exactly once. `insert` adds lines. `undo` (or `undo_edit`) takes back a file's last edit."
    )
    arguments = EditorArguments
    result = str

    def touches(self, arguments: EditorArguments) -> Touches:
        return Touches(_CAPABILITIES.get(arguments.command, (Capability.WRITE,)), (arguments.path,))

    def repeatable(self, arguments: EditorArguments) -> bool:
        return arguments.command == "view"

    async def run(self, arguments: EditorArguments, call: Call) -> str:
        parameters = arguments.parameters()
        if arguments.command == "view":
            # Policy judged this folder, and not the ones inside it.
            parameters["depth"] = 1 if call.gate.judges_paths else 2
        files = call.backends.files
        return str(await files.perform(call, "edit", arguments.path, command=arguments.command, **parameters))


TOOLS = [Editor()]
