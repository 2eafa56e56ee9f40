"""`opscope record` under torchrun, on two gloo processes."""

import os
import subprocess
import sys
from pathlib import Path

import opscope
from tests.helpers.support import COMMAND

_TRAIN = """
import torch
from torch.distributed._functional_collectives import all_reduce
from torch.distributed.device_mesh import init_device_mesh
from tests.readers.formats.torch.two_ranks import build

torch.distributed.init_process_group("gloo")
net = build("tpbad", init_device_mesh("cpu", (2,), mesh_dim_names=("tp",)))
torch.compile(net, backend="aot_eager")(torch.ones(4, 16, 32)).sum().backward()


@torch.compile(backend="aot_eager")
def total(x):
    return all_reduce(x.sum(), "sum", torch.distributed.group.WORLD) + 1


for size in 8, 8 - torch.distributed.get_rank():  # one rank recompiles
    total(torch.ones(size))
torch.distributed.destroy_process_group()
"""


def test_each_worker_is_recorded_under_its_rank(torch, tmp_path):
    (tmp_path / "train.py").write_text(_TRAIN)
    launcher = Path(sys.executable).with_name("torchrun"), "--standalone", "--local-addr=127.0.0.1"
    own = {"PYTHONPATH": str(Path(__file__).parents[2])}
    own["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    command = *COMMAND, "record", "--", *launcher, "--nproc-per-node=2", "train.py"
    subprocess.run(command, cwd=tmp_path, env=os.environ | own, check=True, timeout=300)
    assert sorted(it.name for it in tmp_path.glob("opscope_dumps/*/*")) == ["rank_0", "rank_1"]
    found = opscope.comms(tmp_path / "opscope_dumps")
    assert found.agree and len(found.collectives) == 7
    assert [(it.scope, it.cause.shardings) for it in found.collectives if it.waste] == [
        (scope, ("4 × 16 × 128/tp", "4×16×128")) for scope in ("1/up", "backward/1/down")
    ]


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("MINE = 5")
    script = "import sitecustomize; raise SystemExit(sitecustomize.MINE)"
    command = *COMMAND, "record", "--", sys.executable, "-c", script
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 5
