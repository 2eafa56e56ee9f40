"""How alike the surroundings of two ops are."""

from collections import deque
from collections.abc import Hashable

from opscope.compare.pairing import Pairing
from opscope.compare.side import Vertex

_MOST_STEPS = 32
_FADING = 0.85
_HUB = 16
_MISMATCH = 1.5


def affinity(pairing: Pairing, old: Vertex, new: Vertex) -> float:
    """Walk out from both in step, scoring ops that look alike and neighbours that are paired.

    What has no like counts against them, or any two ops of a long, regular chain would score alike.
    """
    forward, backward = pairing.forward, pairing.backward
    old_side, new_side = pairing.old, pairing.new
    directions = (
        (old_side.above, new_side.above, old_side.below),
        (old_side.below, new_side.below, old_side.above),
    )
    score = 0.0
    seen_old, seen_new = {old}, {new}
    queue = deque([(old, new, 1.0)])
    for _ in range(_MOST_STEPS):
        if not queue:
            break
        old, new, weight = queue.popleft()
        score += weight * (1.5 if old_side.looks[old] == new_side.looks[new] else 0.5)
        for old_links, new_links, back in directions:
            if len(old_links[old]) > _HUB or len(new_links[new]) > _HUB:
                continue
            neighbours = {vertex for _, vertex in new_links[new]}
            free: dict[Hashable, list[Vertex]] = {}
            for slot, vertex in new_links[new]:
                if vertex not in backward and vertex not in seen_new and vertex in new_side.looks:
                    free.setdefault((slot, new_side.looks[vertex]), []).append(vertex)
            for slot, vertex in old_links[old]:
                if vertex in forward:  # a neighbour that many ops share says little
                    score += (forward[vertex] in neighbours) * 3 * weight / len(back[vertex])
                elif vertex in seen_old or vertex not in old_side.looks:
                    continue
                elif alike := free.get((slot, old_side.looks[vertex])):
                    seen_old.add(vertex)
                    seen_new.add(alike[0])
                    queue.append((vertex, alike.pop(0), weight * _FADING))
                else:
                    score -= _MISMATCH * weight
            score -= _MISMATCH * weight * sum(map(len, free.values()))
    return score
