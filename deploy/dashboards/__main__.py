from pathlib import Path

from deploy.dashboards import build_dashboards

OUTPUT_DIRECTORY = Path(__file__).parents[2] / "processors/driftwake/monitoring/dashboards"

for name, text in build_dashboards().items():
    (OUTPUT_DIRECTORY / name).write_text(text, encoding="utf-8")
