"""The manual's Python examples. Run as a module, it is an app with a stack for each."""

import inspect
import runpy

import aws_cdk as cdk

from support.cdk import ecs_job, l2_group, network
from support.templates import ROOT

_DEFINED = runpy.run_path(str(ROOT / "docs/examples/constructs_in_python.py"))
IN_PYTHON = {name: each for name, each in _DEFINED.items() if inspect.isfunction(each)}


def build(stack: cdk.Stack, name: str) -> None:
    yours = {"stack": stack, "vpc": network(stack), "job_definition": ecs_job(stack)}
    yours["nodegroup"] = l2_group(stack, nodegroup_name="own")
    IN_PYTHON[name](*(yours[each] for each in inspect.signature(IN_PYTHON[name]).parameters))


if __name__ == "__main__":
    app = cdk.App()
    for name in IN_PYTHON:
        build(cdk.Stack(app, name.replace("_", "-")), name)
    app.synth()
