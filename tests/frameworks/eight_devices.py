"""Prints the reports of `comms` on real programs for eight CPU devices, for test_jax_comms.py."""

import json

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import opscope

jax.config.update("jax_num_cpu_devices", 8)
MESH = Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))


def on(shape, *axes):
    return jax.ShapeDtypeStruct(shape, jnp.float32, sharding=NamedSharding(MESH, P(*axes)))


def by_hand(function):
    both = P("data", "model")
    return jax.shard_map(function, mesh=MESH, in_specs=(P("model"), both), out_specs=both)


@by_hand
def pipeline(w, x):
    def tick(h, _):
        ring = [(at, (at + 1) % 4) for at in range(4)]
        return lax.ppermute(jnp.tanh(h @ w[0]), "model", ring), None

    return lax.scan(tick, x, length=7)[0]


@by_hand
def experts(w, x):
    def layer(h, expert):
        routed = lax.all_to_all(h, "model", 0, 0, tiled=True)
        return h + lax.all_to_all(jnp.tanh(routed @ expert), "model", 0, 0, tiled=True), None

    return lax.scan(layer, x, w[0])[0]


def mlp(gathers):
    def layer(h, w):
        hidden = jnp.tanh(h @ w[0])
        asked = NamedSharding(MESH, P("data", None if gathers else "model"))
        hidden = lax.with_sharding_constraint(hidden, asked)
        return h + hidden @ w[1], None

    return lambda up, down, x: lax.scan(layer, x, (up, down))[0]


_MLP = on((3, 64, 256), None, None, "model"), on((3, 256, 64), None, "model"), on((32, 64), "data")
PROGRAMS = {
    "pipeline": (pipeline, on((4, 16, 16), "model"), on((8, 64), "data", "model")),
    "experts": (experts, on((4, 5, 16, 16), "model"), on((16, 64), "data", "model")),
    "one line": (
        lambda a, b, x: jnp.tanh(x @ a) @ b,
        on((64, 128), None, "model"),
        on((128, 64), "model"),
        _MLP[2],
    ),
    "healthy": (mlp(gathers=False), *_MLP),
    "accident": (mlp(gathers=True), *_MLP),
}


def forms(function, *args):
    lowered = jax.jit(function).lower(*args)
    return {
        "live": opscope.comms(jax.jit(function), args=args),
        "stablehlo": opscope.comms(lowered.as_text().encode()),
        "jaxpr": opscope.comms(jax.make_jaxpr(function)(*args)),
    }


if __name__ == "__main__":
    found = {
        name: {
            form: json.loads(it.text("json"))["collectives"] for form, it in forms(*program).items()
        }
        for name, program in PROGRAMS.items()
    }
    print(json.dumps(found))
