"""The commands as users start them, each in a process of its own."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from id3spark.cli.main import commands
from tests.support.tables import ROOT, WEATHER

BIN = Path(sys.executable).parent
TRAIN = [BIN / "id3spark", "train", "--input", WEATHER, "--label", "play"]


def run(command, cwd, **environment):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | environment
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.spark
def test_the_command_makes_no_spark_noise_and_leaves_no_files(tmp_path):
    done = run(TRAIN, tmp_path)
    assert "outlook = overcast -> yes" in done.stdout
    assert all(re.match(r"\[ *[\d.]+s\] ", line) for line in done.stderr.splitlines()), done.stderr
    assert not list(tmp_path.iterdir())


def test_no_java_is_one_line(tmp_path):
    done = run(TRAIN, tmp_path, JAVA_HOME="", PATH=str(tmp_path))
    assert done.returncode == 2
    assert re.fullmatch(r"error: Spark needs Java 17 .*\n", done.stderr)


@pytest.mark.spark
def test_spark_submit_runs_a_job_from_its_config(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    submit = ["spark-submit", "--properties-file", ROOT / "conf/spark.properties"]
    done = run([*submit, ROOT / "jobs/train.py", "--config", ROOT / "conf/train.toml"], tmp_path)
    assert done.returncode == 0, done.stdout
    assert (tmp_path / "out/churn.json").exists()


@pytest.mark.parametrize("name", commands.commands)
def test_each_command_has_a_job_and_a_config_whose_keys_are_flags(name):
    assert f'"{name}"' in (ROOT / f"jobs/{name}.py").read_text()
    uncommented = re.sub(r"(?m)^# (?=\w+ = )", "", (ROOT / f"conf/{name}.toml").read_text())
    assert set(tomllib.loads(uncommented)) <= {parameter.name for parameter in commands.commands[name].params}
