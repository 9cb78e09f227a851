"""The operations that `plugin_latency.py` measures. This runs inside QGIS."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication

from mural_qgis.base.survey_ref import SurveyRef
from support.plugin.qgis_driver import DATA_DIRECTORY, get_plugin, run_all_scenarios, wait_until
from support.plugin.qgis_user import (
    canvas,
    click_cancel,
    draw_rectangle,
    get_dock,
    get_review,
    get_session,
    has_pending_edits,
    open_review_tab,
    press_keys,
    set_map_extent,
    show_survey,
    trigger_action,
    wait_for_save,
    wait_seconds,
)

CATALOG = DATA_DIRECTORY / "cave.gpkg"
TIMEOUT_S = 280
HEARTBEAT_MS = 5


class Timestamp(NamedTuple):
    clock_s: float
    process_cpu_s: float
    thread_cpu_s: float


class Timing(NamedTuple):
    clock_s: float
    cpu_s: float


timings: dict[str, Timing] = {}
render_events: list[None] = []
canvas.mapCanvasRefreshed.connect(lambda: render_events.append(None))


def read_clocks() -> Timestamp:
    return Timestamp(time.perf_counter(), time.process_time(), time.thread_time())


def measure_gui_thread(start: Timestamp, end: Timestamp) -> Timing:
    return Timing(end.clock_s - start.clock_s, end.thread_cpu_s - start.thread_cpu_s)


def measure_process(start: Timestamp) -> Timing:
    end = read_clocks()
    return Timing(end.clock_s - start.clock_s, end.process_cpu_s - start.process_cpu_s)


def record_timing(name: str, timing: Timing) -> None:
    timings[name] = timing
    (DATA_DIRECTORY / "timings.json").write_text(json.dumps(timings))


def aggregate_timings(samples: list[Timing], statistic: Callable) -> Timing:
    return Timing(*map(statistic, zip(*samples, strict=True)))


@contextmanager
def measure_operation(name: str) -> Iterator[Callable[[str, Callable[[], Any]], None]]:
    """Record the longest GUI stall. Yield a function that times the wait for a condition."""
    heartbeats, timer = [read_clocks()], QTimer()
    timer.timeout.connect(lambda: heartbeats.append(read_clocks()))
    timer.start(HEARTBEAT_MS)

    def record_event(event: str, condition: Callable[[], Any]) -> None:
        wait_until(condition, TIMEOUT_S)
        record_timing(f"{name}: {event}", measure_process(heartbeats[0]))

    yield record_event
    heartbeats.append(read_clocks())
    stalls = list(map(measure_gui_thread, heartbeats, heartbeats[1:]))
    record_timing(f"{name}: longest stall", aggregate_timings(stalls, max))


def create_render_condition() -> Callable[[], bool]:
    """Return a condition that becomes true when the map has finished its next rendering."""
    initial_count = len(render_events)
    return lambda: len(render_events) > initial_count and not canvas.isDrawing()


def measure_cancellation(name: str, has_stopped: Callable[[], bool]) -> None:
    with measure_operation(name) as record_event:
        click_cancel()
        record_event("stopped", has_stopped)


def measure_wall_display(name: str) -> None:
    with measure_operation(name) as record_event:
        is_rendered = create_render_condition()
        get_plugin().context.show_survey(SurveyRef(CATALOG, "wall"))
        record_event("ready for review", lambda: get_review().is_loaded)
        record_event("whole wall drawn", is_rendered)
    wait_for_save()


def measure_review_keys() -> None:
    response_times, render_times = [], []
    for key in "n" + "ar3nu" * 12:
        is_rendered, start = create_render_condition(), read_clocks()
        press_keys(key)
        QApplication.processEvents()
        response_times.append(measure_gui_thread(start, read_clocks()))
        wait_until(is_rendered)
        render_times.append(measure_process(start))
        wait_seconds(0.15)
    for name, samples in (("response", response_times), ("map drawn", render_times)):
        record_timing(f"review key: {name}, median", aggregate_timings(samples, median))
        record_timing(f"review key: {name}, slowest", aggregate_timings(samples, max))


def scenario_review(_directory: Path) -> None:
    panel = open_review_tab()
    measure_wall_display("open the cave")
    show_survey(CATALOG, "small")
    measure_wall_display("switch to the wall")
    measure_review_keys()
    with measure_operation("quantities after a decision") as record_event:
        press_keys("a")
        wait_for_save()
        record_event("shown", lambda: not get_dock().totals.is_stale)
        wait_seconds(1)
    with measure_operation("filter") as record_event:
        panel.limit_spin_boxes["min_area"].setValue(0.1)
        panel.apply_filter()
        record_event("listed", lambda: get_review().is_loaded)
    set_map_extent(0, -0.2, 0.3, 0)
    trigger_action("draw_area")
    with measure_operation("draw a finding") as record_event:
        draw_rectangle(0.1, -0.1, 0.15, -0.15)
        record_event("saved", lambda: not has_pending_edits())
        wait_for_save()


def scenario_cancel(_directory: Path) -> None:
    show_survey(CATALOG, "wall")
    review, tasks, writer = get_review(), get_plugin().context.tasks, get_session().catalog.writer
    set_map_extent(0, -0.2, 0.3, 0)
    trigger_action("detect_wall")
    wait_until(lambda: tasks.running[0].progress() > 0)
    measure_cancellation("cancel a run", lambda: not tasks.running)
    review.set_statuses("rejected", sorted(review.pending_fids))
    wait_seconds(1)
    measure_cancellation(
        "cancel Reject all", lambda: not writer.is_busy and bool(review.pending_fids)
    )
    with measure_operation("Accept all") as record_event:
        review.set_statuses("accepted", sorted(review.pending_fids))
        record_event("saved", lambda: not writer.is_busy)


run_all_scenarios(globals())
