"""`make test-versions`: the lowest and the newest of each dependency with a range give the same as the pins."""

import difflib
import hashlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import app_versions

ROOT = Path(__file__).parent.parent
RANGED = ("boto3", "botocore", "cfn-lint", "aws-cdk-lib", "constructs")
CASES = "al2.yaml mime-gzip.yaml mime-ok.yaml no-vcpu.yaml secret-ref.yaml two-groups.yaml"
# The folder to run in, the arguments and the exit status.
COMMANDS = [
    ("tests/cases", f"check {CASES}", 1),
    ("tests/cases", "check same-name-2.yaml --previous same-name-1.yaml --format json", 1),
    ("docs/examples", "check nodegroup-transform.yaml --previous nodegroup-native.yaml --format junit", 0),
    ("docs/examples", "expand canary.yaml", 0),
    # It calls each service whose model the package carries, except Batch.
    ("docs/examples", "rehearse canary.yaml canary.yaml -p 2:Patch=2027-01", 0),
    ("tests/cases", "rehearse job-retain.yaml job-retain.yaml -p Tag=a -p 2:Tag=b", 0),
]


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [
        *project["dependencies"],
        *(each for extra in ("lint", "cdk") for each in project["optional-dependencies"][extra]),
    ]
    bounds = dict(re.findall(r"^([\w-]+)(?:\[.*\])?>=([\d.]+)", "\n".join(wanted), re.M))
    return [f"{name}=={bounds[name]}" for name in RANGED]


def results(python, environment=None):
    """By command, its exit status and what it printed or wrote."""

    def run(folder, arguments):
        command = [Path(python).with_name("cfn-rollout"), *arguments]
        return subprocess.run(command, cwd=ROOT / folder, env=environment, capture_output=True, text=True)

    found = {}
    with tempfile.TemporaryDirectory() as out:
        done = run(".", ["package", "--out", out])
        hashes = [f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}" for path in Path(out).glob("*.*")]
        found["package"] = (done.returncode, "\n".join([*sorted(hashes), done.stderr]))
    for folder, arguments, _ in COMMANDS:
        done = run(folder, shlex.split(arguments))
        found[arguments] = (done.returncode, done.stdout + (done.stderr if "Traceback" in done.stderr else ""))
    return found | app_versions.in_python(python, environment)


def results_with(pins):
    """The package is installed from a wheel, as a user gets it, into an environment that is new each time."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory(prefix="cfn-rollout-versions-") as folder:
        venv.create(folder)
        python = Path(folder, "bin/python")
        pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", f"{ROOT}[all]", *pins], env=environment, check=True)
        installed = subprocess.check_output([*pip, "freeze"], env=environment, text=True).lower().split()
        return [each for each in installed if each.partition("==")[0] in RANGED], results(python, environment)


def differences(expected, actual):
    for command, (status, text) in expected.items():
        actual_status, actual_text = actual[command]
        if actual_status != status:
            yield f"{command}: exit status {actual_status}, not {status}"
        yield from difflib.unified_diff(text.splitlines(), actual_text.splitlines(), command, command, n=0, lineterm="")


def main():
    with ThreadPoolExecutor() as pool:
        runs = {"Lowest": pool.submit(results_with, lowest_versions()), "Newest": pool.submit(results_with, [])}
        expected = results(sys.executable)
    succeeding = ("package", app_versions.STRICT, *app_versions.PYTHON_APPS)
    for _, arguments, status in [*((".", name, 0) for name in succeeding), *COMMANDS]:
        if expected[arguments][0] != status:
            sys.exit(f"With the pins, `{arguments}` did not exit with {status}:\n{expected[arguments][1]}")
    failed = False
    comparisons = [(name, *run.result(), expected) for name, run in runs.items()]
    for name, installed, actual, expected in [*comparisons, *app_versions.in_typescript()]:
        lines = list(differences(expected, actual))
        print(f"{name} ({', '.join(installed)}): {'differs from' if lines else 'same as'} the pins", *lines, sep="\n")
        failed |= bool(lines)
    sys.exit(failed)


if __name__ == "__main__":
    main()
