"""kubedag installs away from its checkout. These tests fetch its dependencies."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that uncommitted changes are tested and ignored files are left out."""
    shutil.copytree(ROOT / "controller", folder / "controller")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "--message", "Snapshot", cwd=folder)
    return f"git+{folder.as_uri()}"


def files(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_has_every_file_and_runs_a_dag(source, tmp_path):
    venv = tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    run(UV, "pip", "install", "--python", venv, source(tmp_path / "source"), cwd=tmp_path)

    example = shutil.copy(ROOT / "examples" / "python" / "sales.py", tmp_path)
    tested = run(venv / "bin" / "kubedag", "dags", "test", "--file", example, "-o", "json", cwd=tmp_path)
    assert json.loads(tested)["state"] == "success"
    [installed] = venv.glob("lib/*/site-packages/kubedag")
    assert files(installed) == files(ROOT / "controller" / "kubedag")
