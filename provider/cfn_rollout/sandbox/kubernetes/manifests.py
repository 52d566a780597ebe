"""`kubectl apply` and `kubectl delete`, for the model."""

import json

from cfn_rollout.sandbox.kubernetes.kubelet import Json, State
from cfn_rollout.sandbox.kubernetes.model import Model
from cfn_rollout.sandbox.kubernetes.objects import JOB, REPLICA_SET, Controller
from cfn_rollout.sandbox.services.base import scrambled


def apply(model: Model, manifest: Json) -> None:
    """A changed pod template is a new revision, which takes the place of all old pods at once."""
    kind, spec = manifest["kind"], manifest["spec"]
    namespace, name = manifest["metadata"]["namespace"], manifest["metadata"]["name"]
    if kind == "PodDisruptionBudget":
        model.put_budget(namespace, name, spec)
    elif kind == "Pod":
        model.start_pod(namespace, name, manifest)
    elif kind == "CronJob":
        # Only schedules of the form */MINUTES.
        seconds = int(spec["schedule"].split()[0].removeprefix("*/")) * 60
        _repeat(model, Controller(JOB, namespace, name, spec["jobTemplate"]["spec"]["template"]), seconds)
    else:
        wanted = _controller(manifest)
        same = next((each for each in _revisions(model, manifest) if each.template == wanted.template), None)
        for earlier in (each for each in _revisions(model, manifest) if each is not same):
            _scale(model, earlier, 0)
        if same is None:
            model.controllers.append(wanted)
        _scale(model, same or wanted, wanted.replicas)


def delete(model: Model, manifest: Json) -> None:
    namespace, name = manifest["metadata"]["namespace"], manifest["metadata"]["name"]
    if manifest["kind"] == "PodDisruptionBudget":
        model.put_budget(namespace, name, None)
    elif manifest["kind"] == "Pod":
        model.delete_pod(model.pods[f"{namespace}/{name}"])
    else:
        for each in _revisions(model, manifest):
            _scale(model, each, 0)


def _controller(manifest: Json) -> Controller:
    metadata, spec = manifest["metadata"], manifest["spec"]
    template, replicas = spec["template"], spec.get("replicas", 1)
    revision = scrambled(json.dumps(template, sort_keys=True))[:10]
    if manifest["kind"] == "Deployment":
        return Controller(REPLICA_SET, metadata["namespace"], f"{metadata['name']}-{revision}", template, replicas)
    labels = {**template["metadata"]["labels"], "controller-revision-hash": revision}
    template = {**template, "metadata": {**template["metadata"], "labels": labels}}
    return Controller(manifest["kind"], metadata["namespace"], metadata["name"], template, replicas)


def _revisions(model: Model, manifest: Json) -> list[Controller]:
    def identity(controller: Controller) -> tuple[str, str]:
        return controller.kind, str(controller).rpartition("-")[0] if controller.kind == REPLICA_SET else str(
            controller
        )

    wanted = identity(_controller(manifest))
    return [each for each in model.controllers if identity(each) == wanted]


def _scale(model: Model, controller: Controller, replicas: int) -> None:
    controller.replicas = replicas
    for pod in [each for each in controller.pods.values() if each.deleted is None][replicas:]:
        model.delete_pod(pod)
    model.reconcile(controller)


def _repeat(model: Model, job: Controller, seconds: float) -> None:
    def run() -> None:
        for pod in [each for each in job.pods.values() if each.state == State.SUCCEEDED]:
            model.remove_pod(pod)
        model.reconcile(job)
        model.after(seconds, run)

    model.after(seconds - model.now % seconds, run)
