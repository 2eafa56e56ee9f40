"""How the command ends when the world around it fails, and what names cannot do."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import opscope
from opscope import Builder, TensorType
from opscope.cli import terminal
from tests.helpers.support import BERT, COMMAND, DATA

WARNS = DATA / "cases/08_inplace_rewrite.onnx"


def run(*arguments, unbuffered="", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run([*COMMAND, *arguments], env=environment, text=True, **options)


def fill_the_disk_at_100_bytes():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_a_full_disk_leaves_the_earlier_picture(tmp_path):
    (picture := tmp_path / "a.svg").write_text("earlier")
    done = run("draw", WARNS, "-o", picture, preexec_fn=fill_the_disk_at_100_bytes)
    assert done.returncode == 2
    assert done.stderr.endswith("a.svg: cannot write (File too large); choose another place\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_full_disk_under_standard_output(tmp_path, unbuffered):
    with (tmp_path / "out").open("w") as out:
        done = run(
            "info", BERT, stdout=out, unbuffered=unbuffered, preexec_fn=fill_the_disk_at_100_bytes
        )
    assert done.returncode == 2
    assert done.stderr == "opscope: error: cannot write to standard output (File too large)\n"


def test_a_full_disk_under_the_help(tmp_path):
    with (tmp_path / "out").open("w") as out:
        done = run("--help", stdout=out, preexec_fn=fill_the_disk_at_100_bytes)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize("arguments", [["info", BERT], ["draw", BERT, "-T", "png"], ["--help"]])
def test_a_closed_standard_output(arguments):
    done = run(*arguments, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Bad file descriptor" in done.stderr


def test_a_closed_standard_input():
    done = run("info", "-", preexec_fn=lambda: os.close(0))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "cannot read" in done.stderr


def test_a_closed_standard_error_keeps_warnings_out_of_the_result():
    done = run("draw", WARNS, "-T", "svg", preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout[:4]) == (0, "<svg")


def test_a_warning_that_nobody_reads_does_not_stop_the_work(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = run("draw", WARNS, "-o", tmp_path / "a.svg", stderr=writer)
    os.close(writer)
    assert done.returncode == 0
    assert (tmp_path / "a.svg").read_text().startswith("<svg")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_pipe_that_closes_halfway(unbuffered):
    command = [*COMMAND, "draw", BERT, "-T", "json"]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with subprocess.Popen(command, stdout=-1, stderr=-1, env=environment) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_dev_stdout_is_a_file_like_any_other():
    assert run("draw", WARNS, "-o", "/dev/stdout", "-T", "svg").stdout.startswith("<svg")


def test_ctrl_c_while_reading(tmp_path):
    (picture := tmp_path / "a.svg").write_text("earlier")
    command = [*COMMAND, "draw", "-", "-o", picture]

    def heed_ctrl_c():  # a job in the background starts with it ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdin=-1, stderr=-1, preexec_fn=heed_ctrl_c) as process:
        process.stdin.write(bytes(1 << 20))  # more than a pipe holds, so it is reading by now
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, err.strip()) == (130, b"")
    assert picture.read_text() == "earlier"


def test_ctrl_c_while_writing(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("b.svg").write_text("earlier")
    monkeypatch.setattr(Path, "chmod", interrupt)
    assert cli("draw", WARNS, "-o", "a.svg", "-o", "b.svg").status == 130
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


ESCAPES = "\x1b]0;title\x07\x9b2J\r\u202e"


def hostile_model(op):
    def name(text):
        return text + ESCAPES

    graph = Builder(name("main"))
    type = TensorType(name("dtype"), (name("n"),), name("layout"), sharding=name("sharding"))
    function = graph.function(name("function"))
    function.output(function.op(name("Inner"), [function.input(name("a"), type)], type=type))
    operands = [graph.input(name("x"), type), graph.weight(name("w"), type)]
    operands += [graph.constant(name("c"), name("text")), name("undefined")]
    facts = ("name", "domain", "source", "device", "strategy", "origin", "instance")
    for index in range(2):
        operands[0] = graph.op(
            name(op),
            operands,
            name(f"y{index}"),
            type=type,
            roles=[name("role")] * 4,
            attributes={name("key"): name(op), name(op): 1},
            scope=((name("scope"), name("Class")),),
            bodies={name("body"): function},
            **{fact: name(fact) for fact in facts},
        )
    graph.output(operands[0])
    with pytest.warns(opscope.OpscopeWarning, match="never defined"):
        return graph.build(format=name("format"), metadata={name("key"): name(op)})


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"show OLD --depth {depth} --detail full --style {style}"
            for style in ("model", "ir", "dag", "bipartite", "tensors")
            for depth in (0, "all")
        ),
        *(f"draw OLD -T {format} --detail full" for format in ("svg", "dot", "mmd", "json")),
        "show OLD --around Inner",
        "info OLD",
        "info OLD --json",
        "find OLD Old",
        "find OLD Old --json",
        "diff OLD NEW",
        "diff OLD NEW --json",
        "diff OLD NEW -T md",
        "diff OLD SIMILAR",
        "passes OLD NEW",
        "passes OLD NEW --json",
        "passes OLD NEW --blame New",
        "draw OLD NEW -o pictures -j 1",
    ],
)
def test_names_cannot_drive_the_terminal(cli, command):
    models = {"OLD": hostile_model("Old"), "NEW": hostile_model("New")}
    models["SIMILAR"] = similar = hostile_model("Old")
    similar.nodes[0].attributes = {ESCAPES: ESCAPES}
    paths = {key: f"{number}_{ESCAPES}.json" for number, key in enumerate(models)}
    for key, model in models.items():
        opscope.draw(model, paths[key])
    _, out, err = cli(*(paths.get(word, word) for word in command.split()))
    assert "title" in out + err
    assert not set(out + err) & set("\x1b\x07\x9b\r\u202e")


def test_saved_json_keeps_such_names():
    model = hostile_model("Op")
    assert opscope.load(opscope.draw(model).bytes("json")) == model


def test_a_link_holds_no_escapes_but_its_own(monkeypatch):
    monkeypatch.setattr(terminal, "is_fancy", lambda stream: True)
    assert terminal.links([Path(ESCAPES)]).count("\x1b") == 4


@pytest.mark.parametrize("name", ["../../up", "/absolute", "..\\..\\up", "..", "a\0b"])
def test_the_name_of_a_pass_cannot_leave_the_folder(tmp_path, name):
    from opscope.recording.folders import GraphFolder

    GraphFolder(tmp_path / "a/b/c").add(opscope.load(b"digraph { a }"), name)
    assert [path.parent for path in tmp_path.rglob("*.json")] == [tmp_path / "a/b/c"]
