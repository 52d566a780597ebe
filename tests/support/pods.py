"""Kubernetes manifests, as dictionaries. They are valid on a real API server, and in the sandbox's model.

A builder's other keywords are those of `template`. `state`, `start`, `stop`, `run` and `crash_on` become the `fake/`
annotations that steer a pod.
"""

from cfn_rollout.sandbox.kubernetes.objects import GROUP_LABEL, ZONE_LABEL

EVERY_TAINT = [{"operator": "Exists"}]
_STEERING = ("state", "start", "stop", "run", "crash_on")


def template(name, *, labels=None, annotations=None, zones=None, **spec):
    """A pod with the label app=NAME. Other keywords are fields of its spec, such as nodeSelector."""
    steering = {f"fake/{key.replace('_', '-')}": str(spec.pop(key)) for key in _STEERING if key in spec}
    if zones:
        term = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": list(zones)}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec["affinity"] = {**spec.get("affinity", {}), "nodeAffinity": required}
    return {
        "metadata": {"labels": {"app": name, **(labels or {})}, "annotations": {**steering, **(annotations or {})}},
        "spec": {"containers": [{"name": "main", "image": spec.pop("image", "none")}], **spec},
    }


def deployment(name, replicas=2, *, namespace="default", **pod):
    return _manifest("apps/v1", "Deployment", name, namespace, replicas=replicas, **_selecting(name, pod))


def stateful_set(name, replicas=3, *, namespace="default", **pod):
    spec = {"replicas": replicas, "serviceName": name, **_selecting(name, pod)}
    return _manifest("apps/v1", "StatefulSet", name, namespace, **spec)


def daemon_set(name, *, namespace="default", **pod):
    return _manifest("apps/v1", "DaemonSet", name, namespace, **_selecting(name, {"tolerations": EVERY_TAINT, **pod}))


def job(name, *, namespace="default", **pod):
    """Without `run`, its pod never ends."""
    return _manifest("batch/v1", "Job", name, namespace, template=template(name, **{"restartPolicy": "Never", **pod}))


def cron_job(name, schedule="*/15 * * * *", *, namespace="default", run=20, **pod):
    spec = {"schedule": schedule, "jobTemplate": {"spec": job(name, run=run, **pod)["spec"]}}
    return _manifest("batch/v1", "CronJob", name, namespace, concurrencyPolicy="Forbid", **spec)


def bare_pod(name, *, namespace="default", **pod):
    made = template(name, **pod)
    manifest = _manifest("v1", "Pod", name, namespace, **made["spec"])
    manifest["metadata"] |= made["metadata"]
    return manifest


def budget(app, *, name=None, namespace="default", **spec):
    """For the pods of `app`, and by default under that name. Keywords are fields of its spec: maxUnavailable=1."""
    spec = {"selector": {"matchLabels": {"app": app}}, **spec}
    return _manifest("policy/v1", "PodDisruptionBudget", name or app, namespace, **spec)


def spread(app, key=ZONE_LABEL, when="DoNotSchedule", **more):
    """A value for topologySpreadConstraints."""
    selector = {"matchLabels": {"app": app}}
    return [{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when, "labelSelector": selector, **more}]


def ordinary_cluster():
    """What most clusters run, all healthy. It needs only the namespaces that every cluster has."""
    system = {"namespace": "kube-system"}
    critical = {**system, "priorityClassName": "system-cluster-critical"}
    on_each_node = {**system, "priorityClassName": "system-node-critical"}
    add_ons_only = [{"key": "CriticalAddonsOnly", "operator": "Exists"}]
    unsafe_to_evict = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    each_effect = [{"effect": effect, "operator": "Exists"} for effect in ("NoSchedule", "NoExecute")]
    over_zones = spread("coredns", when="ScheduleAnyway")
    return [
        deployment("coredns", tolerations=add_ons_only, topologySpreadConstraints=over_zones, **critical),
        budget("coredns", maxUnavailable=1, **system),
        deployment("ebs-csi-controller", tolerations=add_ons_only, **critical),
        budget("ebs-csi-controller", maxUnavailable=1, **system),
        deployment("cluster-autoscaler", 1, annotations=unsafe_to_evict, **critical),
        budget("cluster-autoscaler", maxUnavailable=1, **system),
        deployment("tigera-operator", 1, tolerations=each_effect, hostNetwork=True, **system),
        daemon_set("aws-node", hostNetwork=True, **on_each_node),
        daemon_set("kube-proxy", hostNetwork=True, **on_each_node),
        daemon_set("ebs-csi-node", **on_each_node),
        stateful_set("database"),
        budget("database", minAvailable=2),
        deployment("shop", 4),
        budget("shop", maxUnavailable="25%"),
        cron_job("report"),
    ]


def connect(aws, manifests=(), cluster="prod"):
    """Gives the sandbox's cluster an agent and these objects, and lets the pods start."""
    aws.agents.connect(cluster)
    aws.kubernetes[cluster].apply(*manifests)
    aws.wait(60)
    return aws.kubernetes[cluster]


def _selecting(name, pod):
    return {"selector": {"matchLabels": {"app": name}}, "template": template(name, **pod)}


def _manifest(api_version, kind, name, namespace, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def listing(cluster):
    """What `kubectl get nodes,pods,pdb --all-namespaces -o json` would print."""
    model = cluster.model
    kinds = {"Node": model.nodes, "Pod": model.pods, "PodDisruptionBudget": model.budgets}
    items = [{"kind": kind, **each.described()} for kind, found in kinds.items() for each in found.values()]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def fewest_ready(cluster, since):
    """By workload, the fewest Ready pods that it has had since then."""
    found = {}
    for controller, counts in cluster.model.ready_counts.items():
        before = [count for at, count in counts if at <= since][-1:]
        found[controller.template["metadata"]["labels"]["app"]] = min(before + [n for at, n in counts if at > since])
    return found


def placed(cluster, app):
    """The group of each of its Ready pods."""
    model = cluster.model
    own = [each for each in model.pods.values() if each.metadata["labels"]["app"] == app and each.is_healthy]
    return sorted(model.nodes[each.node].labels[GROUP_LABEL] for each in own)


def broken_budgets(cluster):
    return [each.pod for each in cluster.model.endings if each.breaks_budget]


def nodes_of(cluster, group):
    return [name for name, each in cluster.model.nodes.items() if each.labels[GROUP_LABEL] == group]
