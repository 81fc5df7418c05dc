import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)


@pytest.mark.parametrize(
    ("example", "printed"),
    list(zip(EXAMPLES, ["42", "", "would run make", "Sun in Oslo"], strict=True)),
    ids=range(len(EXAMPLES)),
)
def test_each_example_in_the_manual_runs(docker_host, tmp_path, monkeypatch, capsys, example, printed):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert capsys.readouterr().out.strip() == printed
