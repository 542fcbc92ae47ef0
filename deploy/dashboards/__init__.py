"""Builds the Grafana dashboards. `python -m deploy.dashboards` writes them into the package."""

from deploy.dashboards import drift, pipeline, trials
from deploy.dashboards.components import serialize_dashboard


def build_dashboards() -> dict[str, str]:
    modules = {"drift": drift, "pipeline": pipeline, "trials": trials}
    return {f"{name}.json": serialize_dashboard(module.build_dashboard()) for name, module in modules.items()}
