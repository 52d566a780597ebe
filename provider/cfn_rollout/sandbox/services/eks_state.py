"""What EKS keeps of a cluster, a node group and an update."""

import base64
import copy
from dataclasses import dataclass, field
from typing import Any

from cfn_rollout.sandbox.services import eks_rules as rules
from cfn_rollout.sandbox.services.base import arn, scrambled
from cfn_rollout.sandbox.services.eks_nodes import Fleet

# Only so that clients have one to load. Its key was not kept.
_CERTIFICATE = """\
-----BEGIN CERTIFICATE-----
MIIBgTCCASegAwIBAgIUZUc+ThEDGeLNi/EulgBbA28OLXUwCgYIKoZIzj0EAwIw
FTETMBEGA1UEAwwKa3ViZXJuZXRlczAgFw0yNjEyMzExODAwNDdaGA8yMTI2MTIw
NzE4MDA0N1owFTETMBEGA1UEAwwKa3ViZXJuZXRlczBZMBMGByqGSM49AgEGCCqG
SM49AwEHA0IABOMKDIounEu31CeK9TMjetAJegYvy2KmWRQQ11bSADPhnvmytofW
VXD7SMHXWO0p9whGsRAe82/E7g32OxIVj96jUzBRMB0GA1UdDgQWBBQ1Rs4l/bbx
m4PL0caiAYJXZKF2BDAfBgNVHSMEGDAWgBQ1Rs4l/bbxm4PL0caiAYJXZKF2BDAP
BgNVHRMBAf8EBTADAQH/MAoGCCqGSM49BAMCA0gAMEUCIBO9f71rtvpHYhHsY50R
LuUPkRHJ4Tof7tdYUYTkNzqcAiEAo6z23riS7SIH3SKlumLMm8zSzVvEKctr0oy3
OCLONTI=
-----END CERTIFICATE-----
"""


def endpoint_of(cluster: str) -> str:
    return f"https://{scrambled(cluster)}.eks.invalid"


@dataclass
class Cluster:
    version: str
    next_version: str | None = None
    busy_until: float = 0
    # Its template named none.
    has_default_version: bool = False
    # Fields of DescribeCluster, in place of the usual ones.
    overrides: dict[str, Any] = field(default_factory=dict)

    def described(self, name: str) -> dict[str, Any]:
        network = {"endpointPublicAccess": True, "endpointPrivateAccess": False, "publicAccessCidrs": ["0.0.0.0/0"]}
        return {
            "name": name,
            "arn": arn("eks", f"cluster/{name}"),
            "version": self.version,
            "status": "UPDATING" if self.next_version else "ACTIVE",
            "endpoint": endpoint_of(name),
            "certificateAuthority": {"data": base64.b64encode(_CERTIFICATE.encode()).decode()},
            "resourcesVpcConfig": network,
            "accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"},
            **self.overrides,
        }


@dataclass
class Update:
    id: str
    group: str
    is_roll: bool
    request: dict[str, Any]
    params: dict[str, str]
    values: dict[str, Any]
    started: float
    ends: float
    error: str | None
    is_applied: bool = False

    def described(self, now: float) -> dict[str, Any]:
        is_over = now >= self.ends
        return {
            "id": self.id,
            "status": "InProgress" if not is_over else "Failed" if self.error else "Successful",
            "type": "VersionUpdate" if self.is_roll else "ConfigUpdate",
            "params": [{"type": name, "value": value} for name, value in self.params.items()],
            "createdAt": self.started,
            "errors": [rules.error_detail(self.error, self.group.split("/")[1])] if self.error and is_over else [],
        }


@dataclass
class Nodegroup:
    values: dict[str, Any]
    auto_scaling_group: str
    shows_default_instance_type: bool
    created: float = 0
    degraded: bool = False
    fleet: Fleet | None = None
    # Once it is, its desired size counts, whatever number of nodes it was given.
    is_resized: bool = False
    is_deleting: bool = False
    was_born_empty: bool = False
    updates: dict[str, Update] = field(default_factory=dict)
    # The size that EKS still has after an autoscaler has set another, and until when.
    stale_size: tuple[int, float] = (0, 0)

    def as_eks_knows_it(self, now: float) -> dict[str, Any]:
        size, until = self.stale_size
        return (
            {**self.values, "scalingConfig": {**self.values["scalingConfig"], "desiredSize": size}}
            if now < until
            else self.values
        )

    def apply(self, update: Update) -> None:
        """After a failure the group is ACTIVE again, with its old values."""
        if not update.is_applied and not update.error:
            # An autoscaler may have set a size meanwhile, which only an update that names it overrules.
            sizes = {**self.values["scalingConfig"], **update.request.get("scalingConfig", {})}
            self.values.update(copy.deepcopy(update.values), scalingConfig=sizes)
            if "desiredSize" in update.request.get("scalingConfig", {}):
                self.stale_size = 0, 0
        update.is_applied = True

    def described(self, shown_at: float, join_error: str | None = None) -> dict[str, Any]:
        updating = any(update.started <= shown_at < update.ends for update in list(self.updates.values())[-2:])
        issues = [{"code": "AsgInstanceLaunchFailures", "message": "Could not launch Spot Instances."}] * self.degraded
        issues += [{"code": join_error, "message": "Instances failed to join the cluster."}] if join_error else []
        values = {key: value for key, value in copy.deepcopy(self.as_eks_knows_it(shown_at)).items() if value != []}
        values["resources"] = {"autoScalingGroups": [{"name": self.auto_scaling_group}]}
        if self.shows_default_instance_type:
            values["instanceTypes"] = ["t3.medium"]
        status = "DELETING" if self.is_deleting else "UPDATING" if updating else "DEGRADED" if issues else "ACTIVE"
        return {**values, "createdAt": self.created, "status": status, "health": {"issues": issues}}
