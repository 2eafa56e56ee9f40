"""MindSpore's three forms."""

from pathlib import Path

from opscope.readers.formats.mindspore import mindir_values
from tools.mutation import mutators, protobuf
from tools.mutation.trial import Target

_DATA = Path(__file__).parents[3] / "tests/data"
_INFERRED = r"ref_key|value|is_parameter|is_inplace|sequence_nodes|elements_use_flags"
_MODES = "fp16|bf16|fp32|training"
_LOOKS = r"id|fontname|shape|style|\w*color|arrowhead|dir|lhead|compound"


def _files(*patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in sorted(_DATA.glob(pattern))]


TARGETS = [
    Target(
        "mindir",
        lambda: _files("mindspore/*.mindir", "corpus/mindspore/**/*.mindir"),
        protobuf.field(mindir_values.parser()(b"").DESCRIPTOR),
        {
            "versions": r"^\w*version |^little_endian dropped",
            "names and scopes": r"\.(nodes\.name|scope|key|instance|tensors\.name|denotation) "
            r"|^graph\.name|attributes\.name \w+ \(was b'value'",
            "the compiler's flags and notes": r"\.(flags|bprop_\w+|own_attributes)\b|\.kind ",
            "types that are stated twice": r"^\w+\.outputs\.(tensors|attribute)",
            "a type that one file leaves out, and is inferred": r"\.tensors\.dtype dropped",
            "the inferred targets of a function value": r"\.s \w+ \(was b'\d+_"
            r"|type \w+ \(was 2[6-9]\)|attributes\.values dropped",
            "list or tuple, and the width of integers": r"\.type changed \(was ([67]|2[01])\)",
            "spelled-out defaults": r"dropped \(was (0|b'')\)|\.sequence dropped",
        },
    ),
    Target(
        "mindspore-ir",
        lambda: _files(
            "mindspore/*.ir", "corpus/mindspore/shard/*.ir", "corpus/mindspore/v2.0/[01][03]*.ir"
        ),
        mutators.token,
        {
            "comments and error messages": r"^ *#|^ {4,}(def|if|return) |^ *«(def|if|return)→",
            "the compiler's flags and notes": rf"^(?!subgraph @|%| |«?({_MODES})\b.*\b1\b)"
            r"|cnode_\w+: \{.*«|«cnode_",
            "names": r"^  %\d+\([^()]*«|instance name: [^}]*«|%«?para\d+_[^,()]*[«»]"
            r"|^subgraph @.*«",
            "types that are stated twice": r"^ +: (?!.* -> .*«)|^%para.*> +: .*«",
            "what is inferred besides a type": rf"@«?FuncUnion[^\]]*[«»]|«(Ref|NoShape|\w+Shape)→"
            rf"|({_INFERRED})(→|=.*«)",
        },
    ),
    Target(
        "mindspore-dot",
        lambda: _files(
            "mindspore/*.dot", "corpus/mindspore/shard/*.dot", "corpus/mindspore/v2.0/[1M]*.dot"
        ),
        mutators.token,
        {
            "looks": rf"<[^<>]*«|\b({_LOOKS})=(\"[^\"]*|#)?«|«({_LOOKS}|core|parameters)→"
            r"|'>«\d+→\d+»</td>|lhead=",
            "names": r"CNode\([^<]*«|«(CNode|instance|name|label)→|instance name: [^<]*«"
            r'|label="[^"]*«|^«node\w+→\w+»\[.*paleturquoise'
            r"|^(subgraph )?«(cluster|parameters)_0x",
            "the class of a constant": r"'white'>«",
        },
    ),
]
