"""The README's examples do what it shows."""

import re
import shlex
import shutil

from id3spark.cli.main import main
from tests.support.tables import ROOT

README = (ROOT / "README.md").read_text("utf-8")


def test_its_commands_and_python_run(spark, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"(?m)(?:^|&& )id3spark (\w+ --.*)$", README):
        assert main(shlex.split(command)) == 0
    assert re.search(r"```text\n(.*?)```", README, re.S)[1] in capsys.readouterr().out
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], {})
    assert (tmp_path / "out/model.json").exists()


def test_every_link_leads_to_a_file():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#]+)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
