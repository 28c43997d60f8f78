"""Follows docs/guides/python-provider.md with the real `purlin`, outside the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SDK = Path(__file__).resolve().parent.parent
TUTORIAL = SDK.parent.parent / "docs/guides/python-provider.md"
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def environment(tmp_path):
    """That of a new user, whose pip finds only the wheels that scripts/tools keeps."""
    binaries = Path(os.environ.get("PURLIN_TEST_BIN", ""))
    assert (binaries / "purlin").is_file(), "run `scripts/cargo build`, then scripts/test-python"
    (tmp_path / "bin").mkdir()
    for name in ("python3", f"python3.{sys.version_info.minor}"):
        (tmp_path / "bin" / name).symlink_to(Path(sys.executable).resolve())
    return {
        "PATH": f"{tmp_path}/bin:{binaries}:{os.defpath}",
        "HOME": str(tmp_path),
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": Path(sys.prefix, "wheels").as_uri(),
        "PIP_COMPILE": "0",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }


def as_script(tutorial, logs):
    """One shell script for all the blocks, and each command with the lines that it must print."""
    script, expected = ["set -e"], []
    for language, file, text in BLOCK.findall(tutorial):
        if file:
            script.append(f"mkdir -p {Path(file).parent}")
            script.append(f"cat >> {file} <<'END_OF_BLOCK'\n{text}END_OF_BLOCK")
            continue
        assert language == "console", f"nothing runs this block:\n{text}"
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, *lines = step.splitlines()
            log = logs / str(len(expected))
            check = "&& exit 1" if command.endswith("# fails") else "|| exit 1"
            script.append(f"{{ {command}\n}} > '{log}' 2>&1 {check}")
            expected.append((command, lines, log))
    return "\n".join([*script, "true"]), expected


def test_the_tutorial_works_from_the_sdist_in_a_clean_environment(tmp_path, environment):
    run(sys.executable, "-m", "hatchling", "build", "-d", tmp_path / "dist", cwd=SDK)
    unpacked = tmp_path / "elsewhere/providers/python"
    unpacked.mkdir(parents=True)
    run("tar", "-xf", next(tmp_path.glob("dist/*.tar.gz")), "--strip-components=1", cwd=unpacked)
    work, logs = tmp_path / "work", tmp_path / "logs"
    work.mkdir()
    logs.mkdir()

    script, expected = as_script(TUTORIAL.read_text(), logs)
    environment["PURLIN"] = str(tmp_path / "elsewhere")
    shell = subprocess.run(["bash", "-c", script], cwd=work, env=environment, timeout=600)
    ran = [(command, lines, log.read_text()) for command, lines, log in expected if log.exists()]
    assert shell.returncode == 0, f"{ran[-1][0]}\n{ran[-1][2]}"
    assert len(ran) == len(expected) > 10
    for command, lines, printed in ran:
        assert all(line in printed for line in lines), f"{command}\n{printed}"

    def contents(wheel):
        with zipfile.ZipFile(next(tmp_path.glob(wheel))) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    from_checkout = contents("dist/*.whl")
    assert "purlin_sdk/py.typed" in from_checkout
    assert from_checkout == contents("work/wheels/purlin_sdk-*.whl")

    python = work / ".venv/bin/python"
    run(python, "-c", "import greeter", cwd=work, env=environment)
    checks = ["--strict", "--python-executable", python, "main.py", "greeter.py"]
    run(sys.executable, "-m", "mypy", *checks, cwd=work)


def test_the_http_provider_builds_and_a_bundle_of_it_needs_its_libraries(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=SDK / "http")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "package")
    scripts = next(tmp_path.glob("package/*.dist-info/entry_points.txt")).read_text()
    assert "purlin-provider-http = purlin_http:main" in scripts

    command = ["-m", "purlin_sdk.bundle", tmp_path / "package", "purlin_http:PROVIDER"]
    with pytest.raises(AssertionError, match="No module named 'purlin_sdk'"):
        run(sys.executable, *command, cwd=SDK / "src")
    assert not (tmp_path / "package/purlin-provider.hcl").exists()
