"""Where a rehearsal as a whole may differ from the deploys that it stands for. Pure."""

from collections.abc import Iterator, Sequence

from cfn_rollout.rehearse.script import Deploy
from cfn_rollout.runtime import parameters


def of_script(deploys: Sequence[Deploy]) -> Iterator[str]:
    earlier: dict[tuple[str, str], str] = {}
    for deploy in deploys:
        for name, default in parameters.defaults(deploy.source.template).items():
            key = deploy.source.stack, name
            if earlier.get(key, default) != default and name not in deploy.parameters:
                yield (
                    f"The new Default of {name} is taken to be applied. `aws cloudformation deploy` and `cdk deploy` "
                    "keep the deployed value, unless they are given the parameter."
                )
            earlier[key] = default
    if (
        len(places := sorted({each.source.environment for each in deploys if "unknown" not in each.source.environment}))
        > 1
    ):
        yield (
            f"The stacks of {' and '.join(places)} are taken to share one account and region, so equal names clash. "
            "Rehearse each stage's own folder, such as cdk.out/assembly-Prod."
        )
