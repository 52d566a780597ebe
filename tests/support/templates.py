"""Templates, as dictionaries."""

import copy
from pathlib import Path

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases"
TOKEN = {"Fn::ImportValue": "cfn-rollout-ServiceToken"}
GROUP = "prod/web"
TEMPLATE_ID = "lt-0123456789abcdef0"
NODE_ROLE = "arn:aws:iam::123456789012:role/nodes"
RELEASE = "1.32.3-20260101"
# The public parameter of a minor, for the default AMI type.
RECOMMENDED = "/aws/service/eks/optimized-ami/{}/amazon-linux-2023/x86_64/standard/recommended/release_version"
LATEST = {"Fn::GetAtt": ["Template", "LatestVersionNumber"]}
MIME = """\
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="B"

--B
Content-Type: text/x-shellscript

#!/bin/bash
echo hello
--B--
"""


def stack(**resources):
    return {"Resources": resources}


def resource(kind, **properties):
    """A property set to None is left out."""
    given = {key: value for key, value in properties.items() if value is not None}
    return {"Type": kind, "Properties": {"ServiceToken": TOKEN, **given} if kind.startswith("Custom::") else given}


def job_resource(image="v1", kind="Custom::JobDefinitionRevision", **more):
    sizes = [{"Type": "VCPU", "Value": "1"}, {"Type": "MEMORY", "Value": "2048"}]
    base = {"JobDefinitionName": "report", "Type": "container"}
    return resource(kind, **{**base, "ContainerProperties": {"Image": image, "ResourceRequirements": sizes}, **more})


def job(image="v1", **more):
    return stack(Job=job_resource(image, **more))


def links(count, prefix="Roll", **properties):
    """Roll, then Roll2 and on. A ServiceTimeout applies to each."""
    names = [prefix, *(f"{prefix}{number}" for number in range(2, count + 1))]
    chain = {}
    for before, name in zip([None, *names], names, strict=False):
        own = (
            {"Continues": {"Fn::GetAtt": [before, "Continuation"]}}
            if before
            else {"NodegroupName": GROUP, **properties}
        )
        shared = {
            "ServiceTimeout": properties.get("ServiceTimeout"),
            "OnDeadline": None if name == names[-1] else "CONTINUE",
        }
        chain[name] = resource("Custom::NodegroupUpdate", **{**own, **shared})
    return chain


def update(count=1, **properties):
    return stack(**links(count, **properties))


def on_template(version):
    return {"Id": TEMPLATE_ID, "Version": version}


def own_group(key="a", *, ours=True, count=1, logical_id="Nodes", version=None, timeout=None, **native):
    """A launch template whose KeyName is `key`, and a native group; with `ours`, a baseline and a chain too."""
    create_only = {
        "ClusterName": "prod",
        "NodegroupName": "web",
        "NodeRole": NODE_ROLE,
        "Subnets": ["subnet-0aaaaaaa"],
    }
    create_only |= {name: native.pop(name) for name in ("NodegroupName", "InstanceTypes") if name in native}
    create_only = {name: value for name, value in create_only.items() if value}
    template = {"Id": {"Ref": "Template"}, "Version": LATEST}
    resources = {"Template": resource("AWS::EC2::LaunchTemplate", LaunchTemplateData={"KeyName": key})}
    rolling = {"LaunchTemplate": template, "Version": version}
    if ours:
        resources |= links(count, NodegroupName={"Ref": logical_id}, ServiceTimeout=timeout, **rolling)
        resources["Baseline"] = resource(
            "Custom::NodegroupBaseline",
            NodegroupLogicalId=logical_id,
            Version=version,
            LaunchTemplateVersion=LATEST,
            ResetOn={**create_only, "LaunchTemplateId": {"Ref": "Template"}},
        )
        rolling = {
            "LaunchTemplate": {**template, "Version": {"Fn::GetAtt": ["Baseline", "LaunchTemplateVersion"]}},
            "Version": version and {"Fn::GetAtt": ["Baseline", "Version"]},
        }
    resources[logical_id] = resource("AWS::EKS::Nodegroup", **create_only, **rolling, **native)
    return stack(**resources)


def guarded(template, count=1, first_link="Roll", group="Nodes"):
    """A copy with guards in front of the link, and of its group if the template declares that."""
    template = copy.deepcopy(template)
    resources = template["Resources"]
    link, native = resources[first_link]["Properties"], resources.get(group)
    names = {"NodegroupLogicalId": group} if native else {"NodegroupName": link["NodegroupName"]}
    own = {key: value for key, value in link.items() if key not in ("NodegroupName", "OnDeadline", "ServiceTimeout")}
    triggers = [own, native["Properties"]] if native else own
    for number in range(1, count + 1):
        name = f"{first_link}Guard{number}"
        timeout = link.get("ServiceTimeout")
        resources[name] = resource("Custom::NodegroupGuard", **names, Triggers=triggers, ServiceTimeout=timeout)
        triggers = {"Fn::GetAtt": [name, "Snapshot"]}
    link["Triggers"] = {"Before": triggers, **({"Value": link["Triggers"]} if "Triggers" in link else {})}
    if native:
        native["DependsOn"] = [name]
    return template
