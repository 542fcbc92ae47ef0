"""The panels, variables and annotations that the dashboards share."""

import json

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

DATA_SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
WORKER_SELECTOR = 'job=~"$job", instance=~"$instance"'

Panel = stat.Panel | timeseries.Panel


def format_rate(metric: str, group_by: str, selector: str = WORKER_SELECTOR) -> str:
    return f"sum by ({group_by}) (rate(driftwake_{metric}_total{{{selector}}}[$__rate_interval]))"


def format_gauge(aggregation: str, metric: str, group_by: str, selector: str = WORKER_SELECTOR) -> str:
    return f"{aggregation} by ({group_by}) (driftwake_{metric}{{{selector}}})"


def build_graph(
    title: str, description: str, unit: str, *queries: tuple[str, str], span: int = 12
) -> timeseries.Panel:
    """Each of `queries` is a PromQL expression and its legend format."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(styles.LegendDisplayMode.LIST)
    panel = timeseries.Panel().title(title).description(description).unit(unit).datasource(DATA_SOURCE)
    panel.span(span).height(9).legend(legend.placement(styles.LegendPlacement.BOTTOM))
    panel.tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    for ref_id, (expression, name) in zip("ABCD", queries, strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(ref_id).expr(expression).legend_format(name).range())
    return panel.max(1) if unit == "percentunit" else panel.min(0)


def build_stat(
    title: str,
    description: str,
    unit: str,
    expression: str,
    legend: str = "",
    *,
    red_threshold: float | None = None,
) -> stat.Panel:
    """Show the current value of each series, and its name if `legend` is set."""
    steps = [models.Threshold(color="green")]
    if red_threshold is not None:
        steps.append(models.Threshold(value=red_threshold, color="red"))
    query = prometheus.Dataquery().ref_id("A").expr(expression).legend_format(legend).instant()
    panel = stat.Panel().title(title).description(description).unit(unit)
    panel.datasource(DATA_SOURCE).with_target(query)
    panel.thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    panel.text_mode(styles.BigValueTextMode.VALUE_AND_NAME if legend else styles.BigValueTextMode.VALUE)
    panel.color_mode(styles.BigValueColorMode.VALUE).graph_mode(styles.BigValueGraphMode.NONE)
    return panel.no_value("None").span(6).height(5)


def build_alert_stat(description: str, name_pattern: str, group_by: str, legend: str) -> stat.Panel:
    selector = f'job=~"$job|", alertname=~"Driftwake({name_pattern})", alertstate="firing"'
    alerts = f"count by ({group_by}) (ALERTS{{{selector}}})"
    return build_stat("Alerts firing", description, "none", alerts, legend, red_threshold=1)


def build_variable(label: str, series: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(label).label(label.capitalize()).datasource(DATA_SOURCE)
    variable.query(f"label_values({series}, {label})").refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    variable.current(models.VariableOption(selected=True, text="All", value="$__all"))
    return variable.multi(True).include_all(True).sort(models.VariableSort.ALPHABETICAL_ASC)


def build_annotation(
    name: str, colour: str, metric: str, group_by: str, selector: str
) -> dashboard.AnnotationQuery:
    """Annotate each value that the gauge `last_<metric>_timestamp_seconds` has had."""
    timestamps = format_gauge("max", f"last_{metric}_timestamp_seconds", group_by, selector)
    annotation = (
        dashboard.AnnotationQuery().name(name).icon_color(colour).datasource(DATA_SOURCE).enable(True)
    )
    annotation.expr(f"{timestamps} * 1000 > 0").use_value_for_time(True).step("5s")
    return annotation.title_format(name).tag_keys(group_by.replace(" ", ""))


def assemble_dashboard(
    name: str, description: str, rows: dict[str, list[Panel]], *variables: dashboard.QueryVariable
):
    builder = (
        dashboard.Dashboard(f"driftwake / {name}").uid(f"driftwake-{name.lower()}").description(description)
    )
    builder.tags(["driftwake"]).readonly().refresh("5s").time("now-15m", "now")
    builder.tooltip(models.DashboardCursorSync.CROSSHAIR)
    link = dashboard.DashboardLink("driftwake").type(models.DashboardLinkType.DASHBOARDS)
    builder.link(link.tags(["driftwake"]).keep_time(True))
    builder.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    # Unlike the default list of all jobs, ".+" matches alerts even if no worker has been scraped.
    builder.with_variable(build_variable("job", "driftwake_ready").all_value(".+"))
    builder.with_variable(build_variable("instance", 'driftwake_ready{job=~"$job"}').all_value(".+"))
    for variable in variables:
        builder.with_variable(variable)
    for title, panels in rows.items():
        builder.with_row(dashboard.Row(title))
        for panel in panels:
            builder.with_panel(panel)
    return builder


def serialize_dashboard(builder: dashboard.Dashboard) -> str:
    model = builder.build()
    for panel_id, panel in enumerate(model.panels, 1):
        panel.id_val = panel_id
    for control in (*model.links, *(model.annotations.list_val or ())):
        control.placement = None  # the SDK would hide each one in a menu
    return json.dumps(model, cls=JSONEncoder, indent=1, sort_keys=True) + "\n"
