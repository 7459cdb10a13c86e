"""The manual's shell commands. Each is run or, where it must not be, given to its program's own parser."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from unittest.mock import patch

import pytest

from manual.pages import ROOT
from manual.stand_ins import provide
from slicer_host.launch import run_script
from xraypose import cli
from xraypose_training import cli as training_cli

TINY_TRAINING = ["--steps", "2", "--input-size", "32", "--classes", "100", "--batch-size", "16"]

# Later options replace earlier ones.
_BUDGETS = {"evaluate": ["--cases", "1"], "fit": TINY_TRAINING}
# A command with one of these words is only parsed.
_NOT_RUN = {
    "--scheduler": "needs a cluster",
    "--categories": "needs a data set of photographs",
    "--category": "needs a model of photographs",
    "--train": "an experiment takes minutes; test_experiments.py runs each",
}
_PLACEHOLDERS = {"N": "1", "PID": "1"}


def run_commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        words = [_PLACEHOLDERS.get(word, word) for word in shlex.split(line, comments=True)]
        if words := list(dropwhile(re.compile(r"[A-Z_]+=").match, words)):
            print("$", *words)
            _run(*words)


def _run(program, *arguments):
    name = Path(program).name.removesuffix("3")
    assert name in _PROGRAMS, f"teach {__name__} to run {program}, or mark the block as text"
    _PROGRAMS[name](list(map(str, arguments)))


def _ours(main, arguments):
    provide(" ".join(arguments))
    assert main(arguments + _BUDGETS.get(arguments[0], [])) == 0


def _xraypose(arguments):
    if _NOT_RUN.keys().isdisjoint(arguments):
        _ours(cli.main, arguments)
    else:
        with patch(f"xraypose.cli.{arguments[0]}.run", return_value=0):
            assert cli.main(arguments) == 0


def _training(arguments):
    if _NOT_RUN.keys().isdisjoint(arguments):
        _ours(training_cli.main, arguments)
    else:
        _parse_training(arguments)


def _parse_training(arguments):
    with patch.object(training_cli, "_fit"), patch.object(training_cli.experiment_command, "run"):
        assert training_cli.main(arguments) == 0


def _torchrun(arguments):
    given = pytest.importorskip("torch.distributed.run").parse_args(arguments)
    _python(["-m"] * given.module + [given.training_script, *given.training_script_args])


def _python(arguments):
    match arguments:
        case ["-m", "xraypose", *rest]:
            _xraypose(rest)
        case ["-m", "xraypose_training", *rest]:  # as a worker of another program
            with patch.object(training_cli, "Stop"):
                _parse_training(rest)
        case ["-m", "pip", *rest]:
            _pip(rest)
        case ["-m", "pytest", *rest]:
            assert all(any(ROOT.glob(word)) for word in rest if word.startswith("Testing"))
        case ["-m", module, *rest]:
            _until_parsed(lambda: runpy.run_module(module, run_name="__main__"), rest)
        case [script, *rest]:
            assert "parse_args" in (ROOT / script).read_text("utf-8") or not rest, "it takes no arguments"
            if rest:
                _until_parsed(lambda: runpy.run_path(str(ROOT / script), run_name="__main__"), rest)


class _Parsed(BaseException):
    pass


def _called_with(arguments):
    return patch.object(sys, "argv", ["program", *arguments])


def _until_parsed(start, arguments):
    parse = ArgumentParser.parse_args

    def parse_and_stop(*given):
        parse(*given)
        raise _Parsed

    stopping = patch.object(ArgumentParser, "parse_args", parse_and_stop)
    with stopping, _called_with(arguments), suppress(_Parsed):
        start()


def _run_script(arguments):
    """`./run` itself, installing nothing. What it would start is treated like any other command."""
    main, started = runpy.run_path(str(ROOT / "run"))["main"], []
    stand_ins = {
        "install": lambda *_: None,
        "install_slicer": lambda: None,
        "call": lambda *command, **_: started.append(command) or 0,
    }
    with patch.dict(main.__globals__, stand_ins), patch.dict("os.environ"), _called_with(arguments):
        assert main() == 0
    for command in started:
        if Path(command[0]).name.startswith("python"):
            _python(list(map(str, command[1:])))


def _pip(arguments):
    """Only extras that we have, and packages that we name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    known = {
        re.match(r"[\w-]+", need)[0]
        for needs in (project["dependencies"], *extras.values())
        for need in needs
    }
    assert arguments[0] == "install"
    for word in arguments[1:]:
        assert set(word[2:-1].split(",")) <= set(extras) if word.startswith(".[") else word in known | {"."}


def _slicer(arguments):
    script, *rest = arguments[arguments.index("--python-script") + 1 :]
    provide(" ".join(rest))
    done = run_script("host", ROOT / script, *rest)
    assert done.returncode == 0, done.stderr


def _plastimatch_script(arguments):
    if not shutil.which("plastimatch"):
        pytest.skip("needs Plastimatch")
    subprocess.run(["sh", *arguments], check=True)


_PROGRAMS = {
    "xraypose": _xraypose,
    "xraypose-train": _training,
    "torchrun": _torchrun,
    "python": _python,
    "pip": _pip,
    "run": _run_script,
    "Slicer": _slicer,
    "sh": _plastimatch_script,
}
