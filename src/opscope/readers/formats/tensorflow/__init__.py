"""TensorFlow: GraphDefs, meta graphs and SavedModels, binary and as text, and Grappler's dumps."""

from opscope.readers.descriptor import FileReader, Format, Late
from opscope.readers.formats.tensorflow import detection

NO_VARIABLES = "a graph alone does not hold the values of its variables"

_TRAITS = Late("tensorflow.ops:traits_of_saved")
_CHECKPOINT = (
    "a TensorFlow checkpoint, which holds weights but no graph; open its .meta, or a SavedModel"
)

GRAPH_DEF = Format(
    name="graphdef",
    meanings=Late("tensorflow.meanings:TABLE"),
    stored_types="claims",
    revised=3,
    traits=_TRAITS,
    reader=FileReader(detection.is_graph_def, Late("tensorflow.files:read_graph_def")),
    without_weights=NO_VARIABLES,
    dump_folder=Late("tensorflow.dumps:in_folder"),
    live_classes={
        ("tensorflow", "GraphDef"): Late("tensorflow.live:from_graph_def"),
        ("tensorflow", "Graph"): Late("tensorflow.live:from_graph"),
        ("tensorflow", "ConcreteFunction"): Late("tensorflow.live:from_concrete_function"),
    },
)
META_GRAPH = Format(
    name="meta-graph",
    meanings=Late("tensorflow.meanings:TABLE"),
    stored_types="claims",
    traits=_TRAITS,
    reader=FileReader(
        detection.is_meta_graph,
        Late("tensorflow.files:read_meta_graph"),
        named_files=Late("tensorflow.files:files_of_meta_graph"),
    ),
)
SAVED_MODEL = Format(
    name="saved-model",
    meanings=Late("tensorflow.meanings:TABLE"),
    stored_types="claims",
    revised=3,
    traits=_TRAITS,
    reader=FileReader(
        detection.is_saved_model,
        Late("tensorflow.files:read_saved_model"),
        named_files=Late("tensorflow.files:files_of_saved_model"),
    ),
    main_file="saved_model.pb*",
    sidecars=dict.fromkeys(("variables.index", ".ckpt.index", "-of-00001"), _CHECKPOINT),
)
