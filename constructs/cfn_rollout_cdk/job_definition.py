"""JobDefinitionRevision."""

import json
import math

from aws_cdk import Annotations, Aws, CfnDeletionPolicy, Duration, Fn, Names, Token
from aws_cdk import aws_batch as batch
from aws_cdk import aws_iam as iam
from constructs import Construct, Dependable, IConstruct

from cfn_rollout.deploy import permissions
from cfn_rollout.runtime.job_definition import constraints
from cfn_rollout.runtime.job_definition.moving_over import RETAINED_TAG
from cfn_rollout.runtime.job_definition.properties import NAME, SECURE_REFERENCE, UNRESOLVED_SECRET
from cfn_rollout.runtime.job_definition.retention import DAY
from cfn_rollout.runtime.resource_types import JOB_DEFINITION, JOB_DEFINITION_REVISION
from cfn_rollout.templates.expressions import as_given
from cfn_rollout_cdk import _definition_users
from cfn_rollout_cdk._iam import documents
from cfn_rollout_cdk._iam.submitters import Definition, consumable_arn
from cfn_rollout_cdk._synth import (
    Resolve,
    is_known,
    l1_of,
    late,
    properties_of,
    require_same_stack,
    validate,
    values_under,
)
from cfn_rollout_cdk.enums import OnRollback
from cfn_rollout_cdk.provider import IRolloutProvider, RolloutProvider

# CloudFormation refuses a change of type, so the converted resource needs a logical id of its own.
_ID_SUFFIX = "Revision"
_MARK = "CfnRolloutRevision"
_ROLE_KEYS = ("jobrolearn", "executionrolearn", "taskrolearn")


class JobDefinitionRevision(Construct):
    """Converts a Batch job definition in place, so that a deploy leaves its earlier revisions working.

    At synth, the app's grants of batch:SubmitJob on the definition's ARN come to cover all its revisions.

    :param job_definition: Any L2 job definition, or a CfnJobDefinition. Go on using it as before.
    :param keep_last: Keep the last N revisions, the current one included. With neither bound, all are kept.
    :param keep_for: Keep a revision this long after it stopped being current. Rounded up to whole days.
    :param keep_while_in_use: Keep one beyond those bounds while a job, workflow, rule or schedule holds it.
    :param retain_native: For the first of the two deploys that move a deployed definition over, and for leaving.
    :param job_definition_name: For the second, if CloudFormation made up the deployed name.
    :param provider: Default: the stack's.
    """

    #: With the revision, so it changes. Other stacks of the app follow it.
    job_definition_arn: str
    #: Without the revision: jobs get the newest ACTIVE one.
    unversioned_arn: str
    job_definition_name: str
    revision: str

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        job_definition: batch.IJobDefinition | batch.CfnJobDefinition,
        keep_last: int | float | None = None,
        keep_for: Duration | None = None,
        keep_while_in_use: bool = False,
        on_rollback: OnRollback | None = None,
        retain_native: bool = False,
        job_definition_name: str | None = None,
        provider: IRolloutProvider | None = None,
    ) -> None:
        super().__init__(scope, id)
        if on_rollback in (OnRollback.RESTORE, OnRollback.KEEP_IF_HEALTHY):
            raise ValueError(
                f"{self.node.path}: on_rollback is {on_rollback.value}, which is for nodes. Give KEEP or DEREGISTER."
            )
        resource: batch.CfnJobDefinition = l1_of(job_definition, JOB_DEFINITION, "job_definition")
        require_same_stack(self, resource, "job_definition")
        self._check(resource, keep_last, job_definition_name)
        Construct(resource, _MARK)
        Dependable.implement(self, _DependsOn([self, resource]))
        self.job_definition_arn = resource.ref
        if retain_native:
            self._retain(resource, job_definition_name)
            return
        resource.job_definition_name = job_definition_name or resource.job_definition_name or self._new_name(resource)
        native_id = resource.stack.resolve(resource.logical_id)
        resource.override_logical_id(native_id[: 255 - len(_ID_SUFFIX)] + _ID_SUFFIX)
        resource.add_override("Type", JOB_DEFINITION_REVISION)
        resource.add_property_override("NativeLogicalId", native_id)
        retention = {
            "KeepLast": keep_last,
            "KeepForDays": _days(keep_for),
            "KeepWhileInUse": keep_while_in_use or None,
            "OnRollback": on_rollback and on_rollback.value,
        }
        if given := {name: value for name, value in retention.items() if value is not None}:
            resource.add_property_override("Retention", given)
        self.job_definition_name, self.unversioned_arn, self.revision = (
            Token.as_string(resource.get_att(name)) for name in ("JobDefinitionName", "UnversionedArn", "Revision")
        )
        # Not an attribute, so that a grant needs no export and can make no cycle.
        self._name_arn = self._arn_of(Token.as_string(late(lambda _: resource.job_definition_name)))
        self._grant_provider(provider or RolloutProvider.of(self), resource, keep_while_in_use)
        validate(self, lambda: self._check_definition(resource))
        is_bounded = keep_last is not None or keep_for is not None
        _definition_users.register(
            Definition(resource, self._name_arn), lambda: self._settle_policies(resource, is_bounded)
        )

    def grant_submit_job(self, identity: iam.IGrantable, queue: batch.IJobQueue | None = None) -> iam.Grant:
        """Allows batch:SubmitJob with any revision and with the bare name; and on `queue`, which a job also needs."""
        arns = [self._name_arn, f"{self._name_arn}:*", *([queue.job_queue_arn] if queue else [])]
        return iam.Grant.add_to_principal(grantee=identity, actions=["batch:SubmitJob"], resource_arns=arns)

    def _check(self, resource: batch.CfnJobDefinition, keep_last: int | float | None, name: str | None) -> None:
        own, here = resource.job_definition_name, self.node.path
        if resource.node.try_find_child(_MARK):
            raise ValueError(f"{here}: {resource.node.path} has a JobDefinitionRevision already. Keep one.")
        if keep_last is not None and is_known(keep_last) and (keep_last < 1 or keep_last % 1):
            raise ValueError(
                f"{here}: keep_last is {keep_last}. Give a whole number from 1, which is the current revision."
            )
        if name and own and name != own:
            raise ValueError(f"{here}: job_definition_name is {name}, but the definition is named {own}. Leave it out.")
        if is_known(name or own) and not NAME.fullmatch(str(name or own)):
            raise ValueError(
                f"{here}: the name is {name or own!r}. Use 1 to 128 letters, digits, hyphens and underscores."
            )

    def _check_definition(self, resource: batch.CfnJobDefinition) -> list[str]:
        """Only a secret is an error: a raw override, which cannot be read here, may mend anything else."""
        properties = resource.stack.resolve(properties_of(resource))
        for number, violation in enumerate(constraints.of_definition(as_given(properties))):
            Annotations.of(self).add_warning_v2(f"cfn-rollout:refusedDefinition{number or ''}", str(violation))
        with_secrets = (name for name, value in properties.items() if SECURE_REFERENCE.search(json.dumps(value)))
        return [f"{resource.node.path}: {name} {UNRESOLVED_SECRET}" for name in with_secrets]

    def _retain(self, resource: batch.CfnJobDefinition, deployed_name: str | None) -> None:
        resource.tags.set_tag(RETAINED_TAG, "true")
        # Other deploys may come between the two of a move.
        resource.add_property_override("ResourceRetentionPolicy.SkipDeregisterOnUpdate", True)
        name_and_revision = Fn.split(":", Fn.select(1, Fn.split("/", resource.ref)))
        self.job_definition_name = deployed_name or resource.job_definition_name or Fn.select(0, name_and_revision)
        self.revision = Fn.select(1, name_and_revision)
        self.unversioned_arn = self._name_arn = self._arn_of(self.job_definition_name)
        # Not by `deployed_name`: a slip in that must not cost the app's roles the revision that they use now.
        live_arn = self._arn_of(resource.job_definition_name or Fn.select(0, name_and_revision))
        # On the way out, workflows hold revisions under the name that the converted definition had.
        converted = [] if resource.job_definition_name else [self._arn_of(deployed_name or _unique_name(resource))]
        definition = Definition(resource, live_arn if deployed_name else self._name_arn, tuple(converted))
        _definition_users.register(definition, lambda: _set_retain(resource))
        Annotations.of(self).add_info(
            "The definition is native, and retires nothing. To move over, deploy this, then remove retain_native."
        )
        if not (deployed_name or resource.job_definition_name):
            Annotations.of(self).add_warning_v2(
                "cfn-rollout:unnamedDefinition",
                f"CloudFormation made up this definition's name. Without retain_native it becomes "
                f"{_unique_name(resource)}, and grants no longer cover the deployed revision. "
                "Pass the deployed name as job_definition_name.",
            )

    def _new_name(self, resource: batch.CfnJobDefinition) -> str:
        name = _unique_name(resource)
        Annotations.of(self).add_info(
            f"The definition has no name and gets {name}. If it is deployed under another, pass that as "
            "job_definition_name."
        )
        return name

    def _settle_policies(self, resource: batch.CfnJobDefinition, is_bounded: bool) -> None:
        # Retain may also skip a rollback's Delete, and leave the name on the failed revision.
        if resource.cfn_options.deletion_policy is CfnDeletionPolicy.RETAIN:
            resource.cfn_options.deletion_policy = CfnDeletionPolicy.RETAIN_EXCEPT_ON_CREATE
        if is_bounded and resource.cfn_options.update_replace_policy is CfnDeletionPolicy.RETAIN:
            Annotations.of(self).add_warning_v2(
                "cfn-rollout:retentionIsOff",
                "With UpdateReplacePolicy: Retain, which RemovalPolicy.RETAIN sets, CloudFormation never releases a "
                "replaced revision, so keep_for and keep_last retire nothing. Set only cfn_options.deletion_policy.",
            )

    def _grant_provider(self, provider: IRolloutProvider, resource: batch.CfnJobDefinition, searches: bool) -> None:
        def own(resolve: Resolve, breadth: documents.Breadth) -> list[permissions.Statement]:
            properties = resolve(properties_of(resource))
            roles = list({str(role): role for role in values_under(properties, *_ROLE_KEYS)}.values())
            consumed = [consumable_arn(resource, each) for each in values_under(properties, "consumableresource")]
            consuming = permissions.for_consumable_resources(consumed) if consumed else []
            passing = permissions.for_passing_roles(roles, to_eks=False) if roles else []
            return [
                *permissions.for_registering(self._granted_arns(resource, breadth.definitions)),
                *passing,
                *consuming,
            ]

        provider._serve([resource], self, own)
        if provider._policies:
            stack_uuid = Fn.select(2, Fn.split("/", Aws.STACK_ID))
            bookkeeping = permissions.for_bookkeeping(self._arn_of("*"), stack_uuid)
            provider._policies.grant_for_cleanup([resource], "CfnRolloutRevisionsPolicy", lambda _: bookkeeping)
            if searches:
                finding = permissions.for_finding_holders()
                provider._policies.grant_for_cleanup([resource], "CfnRolloutHoldersPolicy", lambda _: finding)

    def _granted_arns(self, resource: batch.CfnJobDefinition, breadth: documents.Definitions) -> list[str]:
        if breadth is documents.Definitions.EXACT:
            return [self._name_arn, f"{self._name_arn}:*"]
        name = resource.job_definition_name
        if breadth is documents.Definitions.START_OF_NAME and is_known(name):
            return [self._arn_of(f"{str(name)[: documents.SHORT_PREFIX]}*")]
        return [f"{self._name_arn}*"]

    def _arn_of(self, name: str) -> str:
        return documents.arn(self, "batch", f"job-definition/{name}")


class _DependsOn(Dependable):
    def __init__(self, roots: list[IConstruct]) -> None:
        super().__init__()
        self._roots = roots

    @property
    def dependency_roots(self) -> list[IConstruct]:
        return self._roots


def _set_retain(resource: batch.CfnJobDefinition) -> None:
    """At synth, so that no removal policy of the app makes the tag untrue."""
    # Not RetainExceptOnCreate: on the way out, the Delete of a rollback may deregister the whole name.
    resource.cfn_options.deletion_policy = resource.cfn_options.update_replace_policy = CfnDeletionPolicy.RETAIN


def _unique_name(resource: batch.CfnJobDefinition) -> str:
    """Made here, not by the handler, so that the policy can name it."""
    return Names.unique_resource_name(resource, max_length=128, separator="-", allowed_special_characters="_-")


def _days(duration: Duration | None) -> int | float | None:
    if duration is None:
        return None
    return duration.to_days() if duration.is_unresolved() else math.ceil(duration.to_seconds(integral=False) / DAY)
