"""Any DOT graph: a node is an op named by its label's first line, and a cluster is a scope."""

from opscope.dot import labels, parser
from opscope.ir import Model, OpaqueType, OpTraits, vocabulary
from opscope.ir.importer import Importer
from opscope.ir.model import DIRECTION, TITLE, positional
from opscope.readers.formats.dot.clusters import Clusters
from opscope.readers.formats.dot.presentation import meaningful
from opscope.support.errors import warn


def from_dot(graph: parser.Graph) -> Model:
    if not graph.directed:
        warn("the graph is undirected; its edges point the way they are written")
    importer, clusters = Importer(graph.root.name), Clusters(graph)
    # A node has one result for each label on its edges, and the label is that result's type.
    results: dict[str, dict[str, str]] = {id: {} for id in graph.nodes}
    operands: dict[str, list[str]] = {id: [] for id in graph.nodes}
    edge_facts: dict[str, list[str]] = {}
    arriving_facts: dict[str, list[str]] = {}
    for index, edge in enumerate(graph.edges):
        key = results[edge.tail].setdefault(_one_line(labels.of_edge(edge, graph)), f"e{index}")
        operands[edge.head].append(key)
        if facts := " ".join(map("=".join, meaningful(edge.attributes).items())):
            edge_facts.setdefault(key, []).append(facts)
            arriving_facts.setdefault(edge.head, []).append(facts)
    for key, listed in edge_facts.items():
        importer.describe_value(key, details={"edges": sorted(listed)})

    longest = 0
    for node in graph.nodes.values():
        title, *rest = labels.lines(node) or [node.id]
        longest = max(longest, len(rest))
        its_results = sorted(results[node.id].items())  # the order of edges means nothing
        importer.op(
            title,
            operands[node.id],
            [key for _, key in its_results],
            type=[OpaqueType(label) if label else None for label, _ in its_results],
            name="" if title == node.id else node.id,
            attributes={positional(index): line for index, line in enumerate(rest)},
            scope=clusters.scope(node),
        )
        around = {
            "in clusters": clusters.classes(node),
            "arriving edges": sorted(arriving_facts.get(node.id, ())),
            # A missing type is an unknown one, but a missing label is a difference.
            "labelled results": sum(map(bool, results[node.id])),
        }
        importer.describe_op(
            details=meaningful(node.attributes) | {name: it for name, it in around.items() if it}
        )
    importer.describe_graph(
        details=meaningful(graph.root.attributes) | ({} if graph.directed else {"directed": False})
    )
    every_line = tuple(map(positional, range(longest)))
    heading = _one_line(labels.of_subgraph(graph.root))
    runs_across = str(graph.root.attributes.get("rankdir")).upper() in ("LR", "RL")
    metadata = {TITLE: heading, DIRECTION: "right" if runs_across else ""}
    return importer.finish(
        format="dot",
        metadata={key: text for key, text in metadata.items() if text},
        traits=lambda _, op: OpTraits(
            family=vocabulary.family_of_kind(vocabulary.kind(op)),
            headline=every_line,
            volatile=True,
        ),
        ordered_operands=False,
        labels={key: id for id, keys in results.items() for key in keys.values()},
    )


def _one_line(label: str) -> str:
    return " ".join(label.split())
