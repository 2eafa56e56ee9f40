"""What each tensor in memory is for."""

import re
from collections.abc import Mapping

from opscope.analysis.flow import Flow
from opscope.analysis.training import BACKWARD, FORWARD, UPDATE, returned_by
from opscope.ir import Node, Value
from opscope.ir.model import GRADIENT, KEPT_AS, OPTIMIZER_STATE
from opscope.ir.op import shape_of

WEIGHTS, STATE, INPUTS, CACHE = "weights", OPTIMIZER_STATE, "inputs", "key-value cache"
GRADIENTS, SAVED, OTHERS = "gradients", "saved for backward", "other activations"
CATEGORIES = WEIGHTS, STATE, INPUTS, CACHE, GRADIENTS, SAVED, OTHERS
"""From the bottom of a timeline, where those that last are."""

_NAMED_AS_A_CACHE = re.compile(
    r"(?i)past_key|^(past|present)(\W|_|$)|(^|[\W_])(kv?|v|key|value)_?cache|cache\W+(layers|[kv])"
)


class Categories:
    def __init__(
        self, flow: Flow, nodes: list[Node], phases: Mapping[int, str], weights: set[int]
    ) -> None:
        """Takes the main graph's ops, and its inputs that are known to be weights."""
        model = self._model = flow.model
        self._returned = {it.id for it in returned_by(model)}
        updates = [it for it in nodes if phases[it.id] == UPDATE]
        renewed = {
            shape_of(model, id) for it in updates for id in it.results if id in self._returned
        } - {(), None}
        inputs = [id for id in model.main.inputs if id in weights or shape_of(model, id) in renewed]
        used = (
            {id for it in nodes if phases[it.id] != UPDATE for id in it.operands} if inputs else ()
        )
        self._passed = {id: WEIGHTS if id in used or not updates else STATE for id in inputs}
        self._shapes = {shape_of(model, id) for id in (*flow.weights, *inputs)} - {(), None}
        self._from_weights = {id for id, it in self._passed.items() if it == WEIGHTS}
        for node in (it for it in updates if not self._from_weights.isdisjoint(it.operands)):
            self._from_weights.update(id for id in node.results if id is not None)

    def of(self, value: Value, made_in: str | None, last_read_in: str | None) -> str:
        """Return the category of a value with memory of its own. An input is made in no phase."""
        if value.details and (role := dict(value.details).get(KEPT_AS)):
            return GRADIENTS if role == GRADIENT else STATE
        is_returned = value.id in self._returned
        if made_in == FORWARD and last_read_in == BACKWARD:
            return SAVED
        if (is_returned or not made_in) and _NAMED_AS_A_CACHE.search(value.name):
            return CACHE
        if not made_in:
            return self._passed.get(value.id, INPUTS)
        if made_in == FORWARD or shape_of(self._model, value.id) not in self._shapes:
            return OTHERS
        if made_in == BACKWARD:
            return GRADIENTS if is_returned or last_read_in == UPDATE else OTHERS
        return OTHERS if not is_returned else WEIGHTS if value.id in self._from_weights else STATE
