"""The timeline of memory, for the page."""

from bisect import bisect_left, bisect_right

from opscope.measure.units import bytes_text
from opscope.scene.timeline import timeline
from opscope.writers.html import schema
from opscope.writers.html.tables import shown
from opscope.writers.reports.memory_report import MemoryReport

_COLUMNS = 400


def timeline_data(report: MemoryReport) -> schema.TimelineData:
    usage = report.usage
    found = timeline(usage, _COLUMNS)
    stored = usage.liveness.stored
    places = [it.at for it in found.moments]
    lives = {
        (usage.ops[it.owner].node.id, bisect_left(places, it.first), bisect_right(places, it.last))
        for it in usage.blocks
        if it.value.producer is not None and it.value.id not in stored
    }
    return schema.TimelineData(
        [shown(f"{bytes_text(sum(it.stack))} at {report.place(it.at)}") for it in found.moments],
        [schema.Layer(*it) for it in found.layers],
        [schema.Stretch(*it) for it in found.stretches],
        [schema.Life(*it) for it in sorted(lives) if it[1] < it[2]],
        found.peak,
        usage.ops[usage.peak.at].node.id,
    )
