"""Run by `make test-frameworks`, in an environment that has JAX. Its parsers are the oracles."""

import io
import re
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters import mlir
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib import xla_client
from jaxlib.mlir import ir
from jaxlib.mlir.passmanager import PassManager

import opscope
from tests.helpers.formulas import FORMULAS, SHAPE, Ops, idioms_in
from tests.helpers.manual import run_docs_example
from tests.helpers.support import nodes_by_scope, op, value

jax.config.update("jax_num_cpu_devices", 4)

NOT_OPS = ("builtin.module", "func.func", "sdy.mesh")
# Where the text spells an opcode otherwise than XLA's enum does.
SPELLINGS = {"optimization-barrier": "opt-barrier", "sin": "sine", "top-k": "topk"}
SPELLINGS |= {"log1p": "log-plus-one"}


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def convolution_gradient():
    def loss(kernels, image):
        for index, kernel in enumerate(kernels):
            with jax.named_scope(f"conv{index}"):
                layout = ("NHWC", "HWIO", "NHWC")
                image = lax.conv_general_dilated(
                    image, kernel, (2, 1), "SAME", None, (1, 2), layout
                )
                image = jax.nn.relu(image)
        pooled = lax.reduce_window(image, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return pooled.mean()

    return jax.jit(jax.grad(loss)).lower(
        [floats(3, 3, 3, 4), floats(3, 3, 4, 4)], floats(2, 8, 8, 3)
    )


def sharded():
    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))

    def local(x, w):
        total = lax.psum(x @ w, "model") + lax.axis_index("data")
        shifted = lax.ppermute(total, "data", [(0, 1), (1, 0)])
        return lax.all_gather(shifted, "data", tiled=True)

    def loss(w, x):
        x = lax.with_sharding_constraint(jnp.tanh(x), NamedSharding(mesh, P("data", "model")))
        specs = {"in_specs": (P("data", "model"), P("model")), "out_specs": P()}
        return jax.shard_map(local, mesh=mesh, check_vma=False, **specs)(x, w).sum()

    shardings = NamedSharding(mesh, P("model")), NamedSharding(mesh, P("data"))
    return jax.jit(jax.value_and_grad(loss), in_shardings=shardings).lower(
        floats(8, 4), floats(4, 8)
    )


def recurrent_gradient():
    def loss(w, xs):
        step = jax.checkpoint(lambda h, x: (jnp.tanh(h @ w + x), h.sum()))
        return lax.scan(step, jnp.zeros(4), xs)[1].sum()

    return jax.jit(jax.grad(loss)).lower(floats(4, 4), floats(5, 4))


def control_flow():
    def run(x, n):
        branches = [jnp.sin, jnp.cumsum, lambda y: y[::-1] * x]
        x = lax.fori_loop(0, n, lambda i, y: lax.switch(i % 3, branches, y), x)
        return lax.optimization_barrier((x, jnp.argmin(x)))

    return jax.jit(run).lower(floats(6), 3)


def indexing():
    def run(x, rows):
        top, where = lax.top_k(x, 2)
        padded = lax.pad(x[rows][:, ::2], 1.0, [(1, 0, 1), (0, 2, 0)])
        updated = lax.dynamic_update_slice(x.at[rows].add(1.0), top, (where[0, 0], 1))
        return jnp.concatenate([padded.ravel(), jnp.sort(updated).ravel()]).clip(0, 1)

    return jax.jit(run).lower(floats(4, 6), jnp.arange(3))


def numerics():
    def run(seed, x):
        noise = jax.random.normal(jax.random.key(seed), x.shape)
        _, bits = lax.rng_bit_generator(jnp.zeros(4, jnp.uint32), (4,))
        spectrum = jnp.fft.fft(lax.complex(x, noise)).imag
        factor = jnp.linalg.cholesky(jnp.einsum("bij,bkj->bik", spectrum, x))
        jax.debug.print("{}", bits)
        rounded = lax.reduce_precision(lax.erf(factor), 5, 10)
        return rounded.astype(jnp.bfloat16), jnp.asarray(np.arange(200.0))[bits]

    return jax.jit(run).lower(0, floats(2, 3, 3))


PROGRAMS = [convolution_gradient, sharded, recurrent_gradient, control_flow, indexing, numerics]
each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)


def mlir_by_jaxlib(text):
    """Each op in the order of the text: its name, where its operands come from, and its shapes."""
    with mlir.make_ir_context():
        module, listed, origins = ir.Module.parse(text), [], {}

        def visit(operation):
            for index, result in enumerate(operation.results):
                origins[result] = len(listed), index
            name = operation.operation.name
            if name not in NOT_OPS and not name.endswith(".return"):
                shapes = [tuple(getattr(result.type, "shape", ())) for result in operation.results]
                listed.append((name, [origins[operand] for operand in operation.operands], shapes))
            for block in (block for region in operation.regions for block in region):
                origins.update({one: ("argument", i) for i, one in enumerate(block.arguments)})
                for inner in block:
                    visit(inner)

        visit(module.operation)
        return listed


def mlir_by_opscope(model):
    positions = {id: i for graph in model.graphs.values() for i, id in enumerate(graph.inputs)}

    def origin(id):
        producer = model.values[id].producer
        if producer is None:
            return "argument", positions[id]
        return producer, model.nodes[producer].results.index(id)

    def shape(id):
        return getattr(model.values[id].type, "shape", ())

    nodes = model.nodes.values()
    return [(n.op, list(map(origin, n.operands)), list(map(shape, n.results))) for n in nodes]


def generic_form(text):
    with mlir.make_ir_context():
        operation = ir.Module.parse(text).operation
        return operation.get_asm(print_generic_op_form=True, enable_debug_info=True)


@each_program
def test_mlir_agrees_with_jaxlib_in_both_forms(program):
    text = program().as_text(debug_info=True)
    expected = mlir_by_jaxlib(text)
    usual, generic = opscope.load(text.encode()), opscope.load(generic_form(text).encode())
    assert len(expected) > 10
    assert mlir_by_opscope(usual) == expected
    assert mlir_by_opscope(generic) == expected
    for ours, theirs in zip(usual.nodes.values(), generic.nodes.values(), strict=True):
        assert ours.attributes == theirs.attributes, ours.op
    assert [v.type for v in usual.values.values()] == [v.type for v in generic.values.values()]
    assert opscope.diff(usual, generic).same


def test_the_usual_and_the_generic_form_of_rarer_ops_are_the_same():
    def rare(x, key):
        noise = lax.rng_uniform(0.0, 1.0, (4, 4)) + lax.rng_bit_generator(key, (4, 4))[1]
        x = lax.optimization_barrier(lax.reduce_precision(x + noise, 5, 10))
        x = lax.dot(x, x, precision=lax.DotAlgorithmPreset.BF16_BF16_F32)
        x = lax.linalg.triangular_solve(x, lax.clamp(0.0, x, 1.0), lower=True)
        x = lax.pad(x[::2, ::-1], 0.0, ((1, 0, 1), (0, 0, 0))) + jnp.fft.fft(x).real
        return lax.top_k(x, 2), x.argmax(0), jnp.cumsum(x, 0), lax.bitcast_convert_type(x, jnp.int8)

    text = jax.jit(rare).lower(floats(4, 4), jnp.zeros(4, jnp.uint32)).as_text()
    diff = opscope.diff(text.encode(), generic_form(text).encode())
    assert diff.same, diff.text()


def hlo_by_jaxlib(text):
    """Each instruction's name, opcode and operands."""
    for computation in xla_client.hlo.hlo_module_from_text(text).computations():
        for one in computation.instructions():
            opcode = re.sub("(?<=.)(?=[A-Z])", "-", one.opcode.name[1:]).lower()
            if opcode != "parameter":
                yield one.name, SPELLINGS.get(opcode, opcode), *(o.name for o in one.operands())


def hlo_by_opscope(text):
    unlabelled = re.sub(r"(parameter\(\d+\).*), metadata=.*", r"\1", text)
    model = opscope.load(unlabelled.encode())
    for node in model.nodes.values():
        operands = (id for index, id in enumerate(node.operands) if node.role(index) != "after")
        yield node.name, node.op, *(model.values[id].name for id in operands)


@each_program
@pytest.mark.parametrize("stage", ["lowered", "compiled"])
def test_hlo_agrees_with_jaxlib(program, stage):
    text = program().as_text("hlo") if stage == "lowered" else program().compile().as_text()
    expected = Counter(hlo_by_jaxlib(text))
    assert len(expected) > 10
    assert Counter(hlo_by_opscope(text)) == expected


def test_backward_ops_are_under_their_forward_scope():
    lowered = convolution_gradient()
    for live, convolution in (
        (lowered, "stablehlo.convolution"),
        (lowered.compile(), "convolution"),
    ):
        scopes = nodes_by_scope(opscope.load(live))
        assert convolution in scopes["conv0"] & scopes["conv1"] & scopes["backward/conv1"]


def test_a_function_and_each_of_its_stages_agree():
    def layer(params, x, unused):
        return jnp.tanh(x @ params["w"])

    args = {"w": floats(4, 2)}, jnp.ones((3, 4)), 1.0
    model = opscope.load(layer, args=args)
    assert [model.values[id].name for id in model.main.inputs] == ["params['w']", "x", "unused"]
    assert "test_jax.py:" in op(model, "stablehlo.tanh").source
    jitted = jax.jit(layer, keep_unused=True)
    assert opscope.diff(model, opscope.load(jitted, args=args)).same
    for stage in (jitted.trace(*args), jitted.lower(*args), jax.export.export(jitted)(*args)):
        assert opscope.diff(model, stage).same
    assert op(opscope.load(jitted.lower(*args).compile()), "tanh")
    assert "tanh" in opscope.draw(layer, args=args).text("svg")


def test_sharding_is_on_the_inputs_before_and_after_compilation():
    assert '"model"' in value(opscope.load(sharded()), "w").type.sharding
    assert "devices=" in value(opscope.load(sharded().compile()), "w").type.sharding


def test_a_function_that_cannot_be_traced_gets_one_line():
    with pytest.raises(opscope.OpscopeError, match="needs example inputs"):
        opscope.load(jnp.tanh)
    with pytest.raises(opscope.OpscopeError, match=r"could not trace <lambda> \(TracerBool"):
        opscope.load(lambda x: x if x > 0 else -x, args=(1.0,))


def test_each_section_of_a_real_pass_log(capfd):
    with mlir.make_ir_context() as context:
        context.enable_multithreading(False)
        manager = PassManager.parse("builtin.module(func.func(cse), inline)")
        manager.enable_ir_printing(print_after_all=True)
        manager.run(ir.Module.parse(control_flow().as_text()).operation)
    sections = re.split(r"(?m)^(?=// -----// IR Dump)", capfd.readouterr().err)[1:]
    assert len(sections) > 2
    for section in sections:
        ops = Counter(node.op for node in opscope.load(section.encode()).nodes.values())
        assert ops["stablehlo.constant"] == section.count("stablehlo.constant")


def test_bytecode_is_refused_with_the_way_out():
    stream = io.BytesIO()
    control_flow().compiler_ir().operation.write_bytecode(stream)
    with pytest.raises(opscope.OpscopeError, match="MLIR bytecode; turn it into text"):
        opscope.load(stream.getvalue())


def test_the_example_in_the_docs(tmp_path):
    names = {"loss": lambda w, x: jnp.tanh(x @ w).sum(), "params": floats(4, 4), "x": floats(2, 4)}
    written = run_docs_example("JAX and XLA", tmp_path, jax=jax, Path=Path, **names)
    assert written == ["fused.svg", "grad.svg", "jaxpr.svg", "loss.mlir", "stablehlo.svg"]


@pytest.mark.parametrize("dialect", ["stablehlo", "hlo"])
@pytest.mark.parametrize("name", FORMULAS)
def test_idioms_fold_and_near_misses_do_not(name, dialect):
    formula, expected = FORMULAS[name]
    f = Ops(
        *(jnp.sqrt, jax.lax.erf, jnp.tanh, jnp.exp, jax.lax.logistic),
        lambda x, axis: x.mean(axis, keepdims=True),
        lambda x, axis: x.sum(axis, keepdims=True),
        *(jax.nn.softmax, jnp.concatenate, jnp.transpose, jnp.matmul),
    )
    lowered = jax.jit(lambda *inputs: formula(f, *inputs)).lower(*[jnp.ones(SHAPE)] * 3)
    found = idioms_in(opscope.load(lowered.as_text(dialect).encode()))
    assert found == (expected or {"Softmax"} if "attention" in name else expected)


@pytest.mark.parametrize("stage", [lambda it: it, lambda it: it.compile()])
def test_the_code_of_a_callback_is_not_called_the_same(stage):
    x = jnp.ones(3)

    def calling(callback):
        return stage(jax.jit(lambda x: jax.pure_callback(callback, jax.typeof(x), x)).lower(x))

    difference = opscope.diff(calling(np.sin), calling(np.cos))
    assert difference.verdict == "the same structure"
    assert "python_cpu_callback' is not compared" in str(difference)
