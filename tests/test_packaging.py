"""The package as a user installs it, run from a folder that is not the project's."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
pytestmark = pytest.mark.slow


def run(*command, cwd, **more):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    for folder in ("svmdsl", "grammars", "models"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, copy)
    return copy


def as_wheel(project):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "dist", ".", cwd=project)
    (wheel,) = (project / "dist").glob("*.whl")
    return str(wheel)


def as_git_url(project):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    run("git", "init", "-q", cwd=project)
    run("git", "add", ".", cwd=project)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run("git", *identity, "commit", "-qm", "Test", "--no-gpg-sign", cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", [as_wheel, as_git_url])
def test_an_installed_copy_runs_elsewhere(source, project, tmp_path):
    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    elsewhere.mkdir()
    install = (sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site)
    run(*install, source(project), cwd=elsewhere)

    # An editable install of the project could stand in for a file that the package left out.
    for folder, home in (
        ("svmdsl", site),
        ("models", site / "svmdsl"),
        ("grammars", site / "svmdsl"),
    ):
        for file in (project / folder).rglob("*.*"):
            assert (home / file.relative_to(project)).is_file()
    shutil.rmtree(project)

    env = {**os.environ, "PYTHONPATH": str(site)}
    where = "import svmdsl.models; print(svmdsl.models.__file__)"
    assert run(sys.executable, "-c", where, cwd=elsewhere, env=env).startswith(str(site))
    command = (site / "bin" / "svmdsl", "solve", "hard_margin", "--data", "separable", "--json")
    assert json.loads(run(*command, cwd=elsewhere, env=env))["status"] == "optimal"

    if find_spec("tornado") and source is as_wheel:
        serve = (site / "bin" / "svmdsl", "serve", "--port", "0", "--no-browser")
        with subprocess.Popen(serve, cwd=elsewhere, env=env, stdout=subprocess.PIPE) as server:
            try:
                script, fit = asyncio.run(use_workbench(server.stdout.readline().decode().strip()))
            finally:
                server.terminate()
        assert script == (ROOT / "svmdsl" / "web" / "static" / "main.js").read_bytes()
        assert fit["status"] == "optimal" and fit["picture"]["boundary"]


async def use_workbench(address):
    """Fetch one of the page's files, and ask for a fit as the page does."""
    from tornado import httpclient, websocket

    script = await httpclient.AsyncHTTPClient().fetch(address.replace("/?", "/main.js?"))
    socket = await websocket.websocket_connect("ws" + address[4:].replace("/?", "/socket?"))
    model = {"name": "m", "text": (ROOT / "models" / "hard_margin.svm").read_text(encoding="utf-8")}
    request = {"kind": "fit", "formulations": [model], "data": {"sample": "separable"}}
    await socket.write_message(json.dumps(request))
    _opening, fit = await socket.read_message(), await socket.read_message()
    socket.close()
    return script.body, json.loads(fit)
