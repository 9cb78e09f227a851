"""The engine, installed outside the checkout and without torch."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from support.commands import REPOSITORY_ROOT


def run_command(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def source_repository(tmp_path_factory):
    """A git repository of the working tree, so that uncommitted changes are tested too."""
    directory = tmp_path_factory.mktemp("source")
    for name in ("core", "training"):
        shutil.copytree(REPOSITORY_ROOT / name, directory / name)
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(REPOSITORY_ROOT / name, directory)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run_command("git", *arguments, cwd=directory)
    return directory


@pytest.fixture(scope="module")
def wheel_path(source_repository):
    run_command(sys.executable, "-m", "build", "--wheel", source_repository)
    return next(source_repository.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    """The `bin` directory of a new virtual environment."""
    directory = tmp_path_factory.mktemp("environment")
    run_command(sys.executable, "-m", "venv", directory)
    return directory / "bin"


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed_bin_directory(request, bin_directory, source_repository, wheel_path):
    requirement = wheel_path if request.param == "wheel" else f"git+{source_repository.as_uri()}"
    run_command(bin_directory / "pip", "uninstall", "-qy", "mural-survey")
    run_command(bin_directory / "pip", "install", "-q", "--no-compile", requirement)
    return bin_directory


def test_wheel_contains_the_data_files(wheel_path):
    names = zipfile.ZipFile(wheel_path).namelist()
    assert "mural_core/models/yolo-mural.onnx" in names
    assert "mural_core/locale/zh_CN/catalog.po" in names


def test_wheel_omits_the_trainable_weights(wheel_path):
    assert not [name for name in zipfile.ZipFile(wheel_path).namelist() if name.endswith(".pt")]


def test_torch_is_not_installed(installed_bin_directory):
    assert "torch" not in run_command(installed_bin_directory / "pip", "list")


def test_demo_runs(installed_bin_directory, tmp_path):
    lines = run_command(installed_bin_directory / "mural", "demo", cwd=tmp_path).splitlines()
    assert "synthetic" in lines[0]
    expected = {
        (site, class_key)
        for site in ("Yungang", "Huayan", "Mogao")
        for class_key in ("crack", "falloff")
    }
    assert expected <= {tuple(line.split()[:3:2]) for line in lines}
    assert len(list(tmp_path.glob("mural-demo/*-overlay.png"))) == 3


def test_training_command_names_the_missing_extra(installed_bin_directory):
    recipe_path = REPOSITORY_ROOT / "training/recipes/damage.toml"
    arguments = ["train", recipe_path, "--data", ".", "--out", "."]
    command = [installed_bin_directory / "mural-train", *arguments]
    assert ".[train]" in subprocess.run(command, capture_output=True, text=True).stderr
