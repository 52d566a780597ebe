"""For `make test-versions`: the same apps, synthesised with each end of the range of CDK."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from cfn_rollout.sandbox.transport import loopback
from cfn_rollout.sandbox.transport.network import DUMMY_ENVIRONMENT

ROOT = Path(__file__).parent.parent
PACKAGE = json.loads((ROOT / "constructs/typescript/package.json").read_text())
PEERS = PACKAGE["peerDependencies"]
ENDS = {
    "Lowest": [f"{name}@{wanted.lstrip('^')}" for name, wanted in PEERS.items()],
    "That of eks-blueprints": ["aws-cdk-lib@2.261.0", f"constructs@{PEERS['constructs']}"],
    "Newest": [f"{name}@{wanted}" for name, wanted in PEERS.items()],
}
PYTHON_APPS = ("nodegroup_defaults", "job_defaults", "two_stacks")
STRICT = "cdk synth --strict"
VALUES = {"StackName": "app", "Step": "1", "Cluster": "prod", "Subnet": "subnet-0aaaaaaa"}
VALUES |= {"NodeRole": "arn:aws:iam::123456789012:role/nodes", "Token": "arn:aws:lambda:us-east-1:1:function:f"}


def in_python(python, environment):
    found = {app: _synth([python, "-m", f"integ.apps.{app}"], ROOT, environment) for app in PYTHON_APPS}
    return found | {STRICT: _strict_synth(f'"{python}" -m support.manual_app', ROOT / "tests", environment)}


def in_typescript():
    """For each end: its name, what is installed, its result, and that of the pins. npm checks the peer ranges."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "constructs/typescript/pack.sh", folder], check=True)
        (tarball,) = Path(folder).glob("*.tgz")
        _, expected = _with_peers(tarball, [f"{name}@{PACKAGE['devDependencies'][name]}" for name in PEERS])
        failed = {name: text for name, (status, text) in expected.items() if status}
        assert not failed, failed
        for name, peers in ENDS.items():
            yield f"{name}, in TypeScript", *_with_peers(tarball, peers), expected


def _with_peers(tarball, peers):
    with tempfile.TemporaryDirectory() as folder:
        npm = ["npm", "install", "--prefix", folder, "--silent", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run([*npm, *peers, tarball, f"@types/node@{PACKAGE['devDependencies']['@types/node']}"], check=True)
        sources = [ROOT / "integ/apps/two-stacks.ts", ROOT / "docs/examples/typescript-app.ts"]
        manual = [ROOT / f"tests/typescript/{name}.ts" for name in ("manual-app", "apps", "parts")]
        for source in [*sources, *manual, ROOT / "docs/examples/constructs-in-typescript.ts"]:
            Path(folder, source.name).write_text(source.read_text())
        tsc = [ROOT / ".integ/cdk/node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "node16"]
        subprocess.run([*tsc, *(source.name for source in sources), "manual-app.ts"], cwd=folder, check=True)
        manifests = {name: Path(folder, "node_modules", name, "package.json") for name in PEERS}
        installed = [f"{name}=={json.loads(path.read_text())['version']}" for name, path in manifests.items()]
        found = {each.stem: _synth(["node", f"{each.stem}.js"], folder, None) for each in sources}
        for app in ("typescript-app", "manual-app"):
            found[f"{STRICT} of {app}"] = _strict_synth(f"node {app}.js", folder, None)
        return installed, found


def _strict_synth(app, folder, environment):
    """The exit status, and what the CLI said if it failed."""
    # The CLI asks for the account, and goes on when it is denied.
    with tempfile.TemporaryDirectory() as out, loopback.serving(lambda *_: (403, {}, b"")) as endpoint:
        inherited = {name: value for name, value in (environment or os.environ).items() if not name.startswith("AWS_")}
        settings = {**DUMMY_ENVIRONMENT, "AWS_ENDPOINT_URL": endpoint, "CDK_HOME": out}
        settings |= {"CDK_DISABLE_CLI_TELEMETRY": "true", "CDK_DISABLE_VERSION_CHECK": "true"}
        cdk = [ROOT / ".integ/cdk/node_modules/.bin/cdk", "--no-notices", "--no-version-reporting"]
        command = [*cdk, "synth", "--strict", "--quiet", "--app", app, "--output", Path(out, "cdk.out")]
        done = subprocess.run(command, cwd=folder, env=inherited | settings, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr if done.returncode else ""


def _synth(command, folder, environment):
    """The exit status, and the templates."""
    with tempfile.TemporaryDirectory() as out:
        settings = {"CDK_OUTDIR": out, "INTEG_VALUES": json.dumps(VALUES), "CDK_DISABLE_CLI_TELEMETRY": "true"}
        done = subprocess.run(
            command, cwd=folder, env={**(environment or os.environ), **settings}, capture_output=True, text=True
        )
        templates = [
            json.loads(path.read_text(), object_hook=_without_trust)
            for path in sorted(Path(out).glob("*.template.json"))
        ]
    return done.returncode or not templates, done.stderr if done.returncode else json.dumps(templates, indent=1)


def _without_trust(fields):
    """CDK's own roles have gained conditions within the range."""
    return {name: value for name, value in fields.items() if name != "AssumeRolePolicyDocument"}
