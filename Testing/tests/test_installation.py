"""The package as users get it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.full
def test_the_wheel_runs_the_demo_in_a_clean_environment_without_numba(tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(program, *arguments):
        done = subprocess.run(
            [programs / program, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    call("pip", "wheel", "--no-deps", ROOT)
    call("pip", "install", "--no-compile", *tmp_path.glob("xraypose-*.whl"))
    assert "numba" not in call("pip", "list")
    assert "reliable" in call("xraypose", "demo")
    assert (tmp_path / "xraypose-demo" / "sample.png").is_file()


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), ([], 2), (["benchmark", "absent"], 2)])
def test_run_says_what_it_can_do(arguments, status):
    done = subprocess.run([sys.executable, ROOT / "run", *arguments], capture_output=True, text=True)
    assert done.returncode == status
    assert "benchmark" in done.stdout + done.stderr
