import subprocess
import sys

from typer.testing import CliRunner

from toolbelt import cli


def test_help_lists_every_command():
    result = CliRunner().invoke(cli.build(), ["--help"])
    assert result.exit_code == 0
    assert {"up", "api", "worker", "doctor", "images"} <= set(result.output.split())


def test_a_command_loads_no_other_command_and_no_heavy_library():
    program = "import sys, toolbelt.cli; toolbelt.cli.build('doctor'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in loaded if ".commands." in name] == ["toolbelt.cli.commands.doctor"]
    assert not {"docker", "httpx", "pydantic", "rich", "sqlalchemy"} & set(loaded)
