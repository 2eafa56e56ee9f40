"""Write the small jaxprs and HLO protobufs in tests/data. It needs JAX.

usage: python tools/make_jax_samples.py tests/data
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jaxlib import _hlo

jax.config.update("jax_num_cpu_devices", 4)


def layers(x, stacked):
    def layer(x, weights):
        query, key, up, down, bias = weights
        with jax.named_scope("attention"):
            scores = jnp.einsum("bqd,bkd->bqk", x @ query, x @ key) / 4
            x = jax.nn.softmax(jnp.where(jnp.tri(6, dtype=bool), scores, -1e9)) @ x
        with jax.named_scope("mlp"):
            return jax.nn.gelu(x @ up + bias) @ down, None

    with jax.named_scope("layers"):
        return lax.scan(layer, x, stacked)[0]


def control(x, index):
    y = lax.switch(index, [jnp.exp, lambda it: it * np.arange(4.0), lambda it: it], x)
    count, y = lax.while_loop(lambda it: it[0] < 5, lambda it: (it[0] + 1, it[1] @ x), (0, y))
    jax.debug.print("it's [{}", count)
    ref = jax.new_ref(y)
    ref[index, 1:3] = x[0, :2]
    top = lax.top_k(ref[...], 2)[1]
    return jnp.where(x > 0, x, -jnp.inf), jnp.where(y > 0, y, jnp.nan), top, x * 2j, True


def sharded(x, w):
    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("data", "model"))
    specs = {"in_specs": (P("data", "model"), P("model")), "out_specs": P("data")}
    return jax.shard_map(lambda x, w: lax.psum(x @ w, "model"), mesh=mesh, **specs)(x, w)


def main(data):
    def ones(*shapes):
        return [jnp.ones(shape) for shape in shapes]

    stacked = ones((3, 8, 8), (3, 8, 8), (3, 8, 16), (3, 16, 8), (3, 16))
    everything = dict.fromkeys(("source_info", "name_stack", "use_color", "print_effects"), True)
    for function, arguments, options in (
        (layers, (jnp.ones((2, 6, 8)), stacked), {"name_stack": True}),
        (control, (jnp.ones((4, 4)), 1), {}),
        (sharded, ones((8, 16), (16, 8)), everything),
    ):
        text = jax.make_jaxpr(function)(*arguments).pretty_print(**options)
        text = text.replace(str(Path(__file__).resolve().parent), "tools")
        (data / f"jaxpr/{function.__name__}.jaxpr").write_text(f"{text}\n")
    module = _hlo.hlo_module_from_text((data / "hlo/rare.hlo.txt").read_text())
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    (data / "hlo/rare.hlo.txt").write_text(module.to_string(options))
    (data / "hlo/rare.hlo.pb").write_bytes(module.as_serialized_hlo_module_proto())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
