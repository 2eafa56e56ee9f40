"""What the heading of a column says about its numbers: whether they are durations, and in what."""

import re

MICROSECONDS = {
    prefix + seconds: factor
    for prefixes, factor in [
        (("n", "nano"), 1e-3),
        (("u", "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}", "micro"), 1.0),
        (("m", "milli"), 1e3),
        (("",), 1e6),
    ]
    for prefix in prefixes
    for seconds in ("s", "sec", "secs", "second", "seconds")
}
"""The length of each unit, by its spellings."""

_DURATION = re.compile(r"(run|wall)?time|dur|durations?|latency|latencies|elapsed")
_QUALIFIER = re.compile(
    r"ops?|node|layer|kernel|self|total|avg|average|mean|median|min|max|p"
    r"|cpu|gpu|cuda|device|host|wall|real|run|exec|execution|inference|in|per|of"
)
_NO_DURATION = re.compile(
    r"start(ed|time)?|begin|end(ed|time)?|stop|finish(ed)?|(time)?stamp|ts|offset|date"
    r"|called|calls|count|occurrences|id|index|cum|cumulative|std|stddev|stdev|variance"
    r"|%|percent(age)?|pct|share|ratio|fraction|[kmgt]?(b|ib|bytes|flops?|macs)|params|parameters"
)
_RATE = re.compile(r"(/|\bper[ _])[mun]?s(ec(ond)?)?\b")
_OTHER_UNIT = re.compile(r"cycles?|ticks?|clocks?|ps|picoseconds?|mins|minutes?|h|hours?")


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"['\u2019]s\b", "", heading))
    return re.findall(r"[^\W\d_]+|%", spaced.lower())


def units_in(heading: str) -> set[float]:
    """Return the microseconds in each unit of time that is named. A lone `s` must come last."""
    words = _words(heading)
    named = [word for word in words[:-1] if word != "s"] + words[-1:]
    return {MICROSECONDS[word] for word in named if word in MICROSECONDS}


def may_name_another_unit(heading: str) -> bool:
    """Return whether a heading has a unit such as cycles, or an unknown word in brackets."""
    words = _words(heading)
    bracketed = _words(" ".join(re.findall(r"[(\[]([^()\[\]]*)[)\]]", heading)))
    return (
        any(map(_OTHER_UNIT.fullmatch, words))
        or words[1:][-1:] == ["min"]
        or not all(map(_QUALIFIER.fullmatch, bracketed))
    )


def is_no_duration(heading: str) -> bool:
    """Return whether a heading names something else, such as a start, a count or a rate."""
    words = " ".join(_words(heading)).replace("end to end", "").split()
    is_rate = bool(_RATE.search(heading.lower().replace("_", " ")))
    return is_rate or any(map(_NO_DURATION.fullmatch, words))


def is_self_time(heading: str) -> bool:
    """Return whether a heading says that each time is without those nested in it."""
    return not {"self", "exclusive"}.isdisjoint(_words(heading))


def is_duration(heading: str) -> bool:
    """Return whether a heading names a unit of time, or a duration in words that are all known."""
    words = [word for word in _words(heading) if not _QUALIFIER.fullmatch(word)]
    is_plain = bool(words) and all(map(_DURATION.fullmatch, words))
    return not is_no_duration(heading) and (is_plain or bool(units_in(heading)))
