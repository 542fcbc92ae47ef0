"""A worker's readiness and liveness, and the stall detection of its watchdog."""

from concurrent.futures import ThreadPoolExecutor

from driftwake.worker.tasks.stream_task import StreamTask
from driftwake.worker.tasks.task_manager import TaskManager


class WorkerHealth:
    """Can be read from any thread, also before the worker has joined its group."""

    def __init__(self, stall_seconds: float) -> None:
        self.stall_seconds = stall_seconds
        self.step_executor = ThreadPoolExecutor(1, "step")  # the step thread, which runs every batch
        self.task_manager: TaskManager | None = None
        self._progress: dict[str, tuple[int, float]] = {}  # by cause: a counter, and its seconds unchanged
        self._stalled_seconds = 0.0

    @property
    def tasks(self) -> list[StreamTask]:
        return self.task_manager.tasks if self.task_manager else []

    @property
    def checkpoint_failure_count(self) -> int:
        return self.task_manager.failure_count if self.task_manager else 0

    @property
    def is_ready(self) -> bool:
        """Whether the worker is in its group and has restored its assigned partitions, if it has any."""
        return bool(self.task_manager and self.task_manager.is_ready)

    @property
    def is_live(self) -> bool:
        return self._stalled_seconds < self.stall_seconds / 2

    def detect_stall(self, tick_seconds: float, cluster_response_count: int) -> str | None:
        """Return the cause of a stall that has lasted `stall_seconds`, or None.

        Call it every `tick_seconds`. It counts calls, not clock time, so a suspended process is not stalled.
        """
        counters = {"the cluster has not responded": cluster_response_count}
        if not self.is_ready:
            counters["the worker has not joined its group and restored its partitions"] = len(self.tasks)
        for task in self.tasks:
            if task.lag:
                counters[f"{task} has lag and has made no progress"] = task.processed_offset
            else:
                counters[f"{task} has not been fetched"] = task.last_fetch_time_ms
            if task.has_unsaved_records:
                counters[f"{task} has not been checkpointed"] = task.saved_offset
        previous_progress, self._progress = self._progress, {}
        for cause, counter in counters.items():
            previous_counter, seconds = previous_progress.get(cause, (None, 0.0))
            self._progress[cause] = counter, seconds + tick_seconds if counter == previous_counter else 0.0
        seconds, cause = max((seconds, cause) for cause, (_, seconds) in self._progress.items())
        self._stalled_seconds = seconds
        return f"{cause} for {seconds:.0f} s" if seconds >= self.stall_seconds else None
