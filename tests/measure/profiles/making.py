"""Small profiles and models, and what opscope makes of them."""

import json

import onnx
import pytest

import opscope
from tests.helpers.support import DATA

FAULTS = DATA / "faults"


def report(model, **options):
    """Return the JSON of the costs, whose times must add up."""
    found = json.loads(opscope.cost(model, **options).text("json"))
    placed = sum(op["time_us"] for op in found["ops"])
    assert placed + found["unmatched_time_us"] == pytest.approx(found["time_us"])
    return found


def times(found):
    return {op["name"]: op["time_us"] for op in found["ops"] if op["time_us"]}


def unplaced(found):
    return {row["name"]: row["time_us"] for row in found["unmatched"]}


def as_json(data):
    return json.dumps(data).encode()


def span(category, name, start, duration, thread=(1, 1), **args):
    place = {"pid": thread[0], "tid": thread[1], "ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name, "args": args} | place


def trace(events):
    return as_json({"traceEvents": events})


def onnx_model(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> g {text}')
