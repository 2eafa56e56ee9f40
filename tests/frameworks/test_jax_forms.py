"""Printed jaxprs against JAX's own objects, and HLO protobufs against XLA's text."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from jax.extend import core

import opscope
from tests.frameworks.test_jax import each_program, floats
from tests.frameworks.test_jax_cost import without_dead_code
from tools import make_jax_samples as samples


def training_step(params, image):
    def loss(params):
        features = jax.nn.relu(lax.conv(image, params[0], (2, 1), "SAME"))
        return jax.nn.log_softmax(features.reshape(2, -1) @ params[1]).mean()

    return jax.tree.map(lambda it, step: it - 0.1 * step, params, jax.grad(loss)(params))


def long_chain(x):
    """It has variables named `in`, `inf`, `let` and `nan`."""
    for _ in range(4500):
        x = lax.max(x, -jnp.inf) * x
    return x


STACKED = [floats(3, 8, 8), floats(3, 8, 8), floats(3, 8, 16), floats(3, 16, 8), floats(3, 16)]
FUNCTIONS = {
    "step": (training_step, [floats(4, 3, 3, 3), floats(128, 5)], floats(2, 3, 8, 8)),
    "layers": (samples.layers, floats(2, 6, 8), STACKED),
    "remat": (
        jax.grad(lambda *given: jax.checkpoint(samples.layers)(*given).sum(), 1),
        floats(2, 6, 8),
        STACKED,
    ),
    "sharded": (samples.sharded, floats(8, 16), floats(16, 8)),
    "solve": (lambda a: -jnp.linalg.solve(a, a), floats(4, 4)),
    "chain": (long_chain, floats()),
}


def by_jax(jaxpr):
    """Each equation: its primitive, where its operands come from, its shapes and its bodies."""
    origins = {var: place for place, var in enumerate(jaxpr.invars)}

    def wired(atoms):
        return [None if isinstance(it, core.Literal) else origins.get(it) for it in atoms]

    listed = []
    for place, eqn in enumerate(jaxpr.eqns):
        shapes = [var.aval.shape for var in eqn.outvars]
        bodies = sorted(repr(by_jax(it)) for it in core.jaxprs_in_params(eqn.params))
        listed.append((eqn.primitive.name, wired(eqn.invars), shapes, bodies))
        origins |= {var: (place, index) for index, var in enumerate(eqn.outvars)}
    return listed, wired(jaxpr.outvars)


def by_opscope(model, graph):
    origins, listed = {id: place for place, id in enumerate(graph.inputs)}, []
    for place, node in enumerate(model.nodes[id] for id in graph.nodes):
        shapes = [model.values[id].type.shape for id in node.results]
        bodies = sorted(repr(by_opscope(model, model.graphs[id])) for id in node.bodies.values())
        listed.append((node.op, [origins.get(id) for id in node.operands], shapes, bodies))
        origins |= {id: (place, index) for index, id in enumerate(node.results)}
    return listed, [origins.get(id) for id in graph.outputs]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_way_to_print_a_jaxpr_gives_its_equations(name):
    function, *arguments = FUNCTIONS[name]
    closed = jax.make_jaxpr(function)(*arguments)
    options = "source_info", "name_stack", "use_color", "print_effects"
    texts = [closed.pretty_print(**{option: True}) for option in options]
    texts.append(closed.pretty_print(custom_pp_eqn_rules=False))
    for form in closed, *map(str.encode, texts):
        model = opscope.load(form)
        assert by_opscope(model, model.main) == by_jax(closed.jaxpr)
    if name != "solve":  # which lowers to calls of LAPACK
        lowered = jax.jit(function).lower(*arguments)
        assert opscope.cost(without_dead_code(closed)).macs == opscope.cost(lowered).macs


@each_program
def test_a_protobuf_is_the_same_as_its_text(program):
    lowered = program()
    modules = lowered.compile().runtime_executable().hlo_modules()
    for module in lowered.compiler_ir("hlo").as_hlo_module(), *modules:
        forms = module.to_string().encode(), module.as_serialized_hlo_module_proto()
        assert opscope.diff(*forms).same
        assert opscope.cost(forms[0]).flops == opscope.cost(forms[1]).flops


def test_both_forms_place_a_constraint_at_the_caller_of_its_helper():
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("x",))

    def split(x):
        return lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P("x")))

    def program(x):
        y = jnp.tanh(x)
        return split(y)

    module = jax.jit(program).lower(floats(4)).compiler_ir("hlo").as_hlo_module()
    for form in module.to_string().encode(), module.as_serialized_hlo_module_proto():
        ops = opscope.load(form).nodes.values()
        (source,) = {op.source for op in ops if op.origin.endswith("sharding_constraint")}
        assert source.endswith(f":{program.__code__.co_firstlineno + 2}")
