"""Changes to the stored state of scores, baselines and monitors."""

from driftwake.models.snapshots.migrations.base import Migration, VariableGetter
from driftwake.scoring.alerts.error_cusum import SMALL_RISE
from driftwake.scoring.alerts.error_rate_monitor import ErrorRateMonitor


def _initialise_alert_ranges(old: VariableGetter, new: VariableGetter) -> None:
    """Format 2 has no class totals at its change points, so start the ranges at the last block boundary."""
    class_totals = old("block_start_counts")
    new("ranges.class_totals")[:, :, SMALL_RISE:] = class_totals[:, None, None]
    new("ranges.totals")[: len(class_totals) + 1, SMALL_RISE:] = class_totals.sum(axis=0)


MIGRATIONS = (
    Migration(2, ErrorRateMonitor, {"ranges": None, "reference_record": None}, _initialise_alert_ranges),
)
