"""Runs the integration stories: on emulators, or with --real-account on AWS."""

import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import boto3
import click

from cfn_rollout.sandbox.services.eks_rules import newest_release
from integ import emulator, stories, upkeep
from integ.probes import run as probes
from integ.probes.target import delete_bucket
from integ.stacks import COMMAND, TOOLS, AppStack, MacroStack, Stack, TemplateStack, TypeScriptStack, cdk
from integ.telling import tell, tell_all

COST = """This makes an EKS cluster, a VPC and twelve node groups of one t3.small each, with more nodes during rolls.
Estimate: three hours and under 5 US dollars, more if the Kubernetes versions are in extended support.
It deletes all of it afterwards, also after a failure. The account must be bootstrapped for CDK."""
QUICK_COST = """This makes an EKS cluster, a VPC, four node groups without nodes, a Lambda function and a bucket.
Estimate: 90 minutes and under 1 US dollar. It deletes all of it afterwards, also after a failure."""
PROBES = "probes"


@click.command(help=__doc__)
@click.option(
    "--real-account", is_flag=True, help="Use the account of the current credentials. Says the cost and asks first."
)
@click.option(
    "--quick",
    is_flag=True,
    help="Only probe the rows of docs/development/assumptions.md, on node groups without nodes.",
)
@click.option(
    "--versions", nargs=2, default=("1.35", "1.36"), show_default=True, help="The Kubernetes upgrade to make."
)
@click.option("--only", multiple=True, metavar="TEXT", help="Run only the stories whose name holds this.")
@click.option("--out", default=TOOLS / "probes", show_default=True, help="Where the probes' raw findings go.")
def main(real_account, quick, versions, only, out):
    began, quick = time.time(), quick or only == (PROBES,)
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        if real_account:
            click.echo(QUICK_COST if quick else COST)
            click.confirm("Go on?", abort=True)
        else:
            cleanup.enter_context(emulator.running(scratch))
        # On an account the probes are a run of their own, since they need a cluster of their own.
        wants_probes = quick or PROBES in only or not (real_account or only)
        chosen = {PROBES: partial(probes.story, versions, out, real_account)} if wants_probes else {}
        if not quick:
            if not real_account:
                bootstrap = cdk(scratch, "bootstrap", "aws://123456789012/us-east-1")
                assert bootstrap.returncode == 0, bootstrap.stdout
            run = Run(cleanup, scratch, real_account)
            found = run.stories(*versions)
            chosen |= {name: story for name, story in found.items() if any(each in name for each in only or [""])}
        passed = tell_all(chosen)
        is_tidy = quick or tell("the provider's secrets and schedule", partial(upkeep.check, run.token))
    place = "an AWS account" if real_account else "emulators"
    click.echo(f"{passed} of {len(chosen)} stories passed on {place}, in {time.time() - began:.0f} s.")
    sys.exit(0 if chosen and passed == len(chosen) and is_tidy else 1)


class Run:
    """Whatever it makes is registered with `cleanup` first, and so is deleted in reverse order."""

    def __init__(self, cleanup, scratch, is_real):
        self._cleanup, self._scratch, self._is_real = cleanup, scratch, is_real
        self._prefix = f"rollout-integ-{secrets.token_hex(2)}"
        self._clients = {
            name: boto3.client(name)
            for name in ("batch", "cloudformation", "cloudwatch", "ec2", "eks", "s3", "ssm", "stepfunctions")
        }

    def stories(self, old_version, new_version):
        self.token = self._install()
        values = {"Token": self.token, "ShortLinkSeconds": "300" if self._is_real else str(emulator.ROLL_SECONDS)}
        cluster = self._stack(TemplateStack, "cluster", "cluster")
        cluster.deploy(Version=old_version)
        cluster.expect("CREATE_COMPLETE")
        values |= cluster.outputs
        old = {form: self._versions_of(values["Cluster"], f"for-{form}") for form in ("template", "app")}
        cluster.deploy(Version=new_version)
        cluster.expect("UPDATE_COMPLETE")
        for step in (2, 3, 4):
            data = {"MetadataOptions": {"HttpPutResponseHopLimit": step}}
            self._clients["ec2"].create_launch_template_version(
                LaunchTemplateId=values["LaunchTemplateId"], LaunchTemplateData=data
            )
        new, found = {"Version": new_version, "Release": self._release(new_version)}, {}
        for form, kind, rolls in (("template", TemplateStack, 2), ("app", partial(AppStack, scratch=self._scratch), 1)):
            for source, story in {
                "job-defaults": partial(stories.job, keeps=True, plans=form == "app"),
                "job-options": partial(stories.job, keeps=False, plans=form == "template"),
                "nodegroup-defaults": stories.own_group,
                "nodegroup-options": partial(stories.existing_group, old=old[form], new=new, rolls_to_upgrade=rolls),
            }.items():
                stack = self._stack(kind, f"{source}-{form}", source)
                found[f"{source}, as {form}"] = partial(story, stack, self._clients, {**values, "Group": f"for-{form}"})
        guarded = self._stack(TemplateStack, "nodegroup-guards", "nodegroup-guards")
        found["nodegroup-guards, as template"] = partial(
            stories.guarded_group, guarded, self._clients, {**values, "Group": "for-guards"}
        )
        expanded = self._stack(MacroStack, "nodegroup-transform", "nodegroup-transform")
        found["nodegroup-transform, through the macro"] = partial(
            stories.guarded_group, expanded, self._clients, {**values, "Group": "for-transform"}
        )
        canary = self._stack(MacroStack, "nodegroup-canary", "nodegroup-canary")
        found["nodegroup-canary, through the macro"] = partial(stories.canary, canary, self._clients, values)
        # Two stories, so that their waits for nodes to join overlap.
        for name, story in (("undone", stories.undone_drain), ("swapped", stories.swap)):
            stack = self._stack(MacroStack, f"nodegroup-{name}", "nodegroup-replaces")
            found[f"nodegroup-replaces, {name}, through the macro"] = partial(story, stack, self._clients, values)
        typescript = self._stack(TypeScriptStack, "job-typescript", "job-defaults", self._scratch)
        found["job-defaults, as TypeScript app"] = partial(stories.job, typescript, self._clients, values, keeps=True)
        for form, kind, deploys in (("app", AppStack, 1), ("TypeScript app", TypeScriptStack, 5)):
            pair = self._stack(kind, f"two-stacks-{deploys}", "two-stacks", self._scratch)
            options = {"deploys": deploys, "has_queue": not self._is_real}
            found[f"two-stacks, as {form}"] = partial(stories.two_stacks, pair, self._clients, values, **options)
        values = {**values, **self._native_stand_in()}
        for form, kind in (("app", AppStack), ("TypeScript app", TypeScriptStack)):
            moved = self._stack(kind, f"moved-{form.split()[0].lower()}", "moved-job", self._scratch)
            # Only RolloutProviderStack keeps the failed deploy's rights through the rollback.
            story = partial(stories.moved_job, moved, self._clients, values, may_copy=kind is AppStack)
            found[f"moved-job, as {form}"] = story
        return found

    def _native_stand_in(self):
        if self._is_real:
            return {}
        stack = self._stack(TemplateStack, "native", "native-stand-in")
        stack.deploy()
        stack.expect("CREATE_COMPLETE")
        return stack.outputs

    def _stack(self, kind, name, *source):
        stack = kind(self._clients["cloudformation"], f"{self._prefix}-{name}", *source)
        self._cleanup.callback(stack.delete)
        return stack

    def _install(self):
        bucket = f"{self._prefix}-{secrets.token_hex(6)}"
        self._cleanup.callback(delete_bucket, self._clients["s3"], bucket)
        provider = self._stack(Stack, "provider")
        scope = f"{self._prefix}-*"
        settings = {
            "CodeBucket": bucket,
            "ExportName": provider.name,
            "JobDefinitionNames": scope,
            "ClusterNames": scope,
            "FindRevisionsInUse": "true",
        }
        settings["PassRoleArns"] = f"arn:*:iam::*:role/{scope}"
        command = [COMMAND, "install", "--stack-name", provider.name]
        subprocess.run([*command, *(f"-p{key}={value}" for key, value in settings.items())], check=True)
        return provider.outputs["ServiceToken"]

    def _versions_of(self, cluster, name):
        group = self._clients["eks"].describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"]
        return {"Version": group["version"], "Release": group["releaseVersion"]}

    def _release(self, version):
        if not self._is_real:
            return newest_release(version, "AL2023")
        name = f"/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/x86_64/standard/recommended/release_version"
        return self._clients["ssm"].get_parameter(Name=name)["Parameter"]["Value"]


if __name__ == "__main__":
    main()
