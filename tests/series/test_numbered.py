"""The order of dumps whose names hold their position."""

import shutil
from pathlib import Path

import pytest

import opscope
from opscope.series.discovery import numbered
from tests.helpers.support import DATA


@pytest.mark.parametrize(
    "graphs",
    [
        ["1_before 1_after 2_before 2_after"],
        ["1_before_fuse 1_after_fuse 2_before_fold 2_after_fold 10_before_dce"],
        ["fuse_1_pre fuse_1_post fold_2_pre fold_2_post"],
        ["before_1 after_1 before_2 after_2"],
        ["import_1 fp16_cast_2 fuse_3"],
        ["import_10 fuse_20 fp16_cast_30"],
        ["import1 to_int8_2 fuse3"],
        ["import_1_ok conv2d_4_fused fp16_5_ok"],
        ["fuse_1_fp16 fold_2_int8"],
        ["step1_conv_2 step2_fuse_1"],
        ["resnet_50_step1 resnet_50_step2 resnet_50_step10"],
        ["rank0_step1 rank0_step2", "rank1_step1 rank1_step2"],
        ["a_1_before a_1_after", "b_1_before b_1_after"],
    ],
    ids=str,
)
def test_dumps_are_in_pass_order(graphs):
    files = sorted(Path(f"{name}.onnx") for graph in graphs for name in graph.split())
    found = [" ".join(dump.path.stem for dump in graph.dumps) for graph in numbered.graphs(files)]
    assert found == graphs


def test_a_model_that_is_a_folder_is_one_step(tmp_path):
    for version, name in enumerate(("while_cond", "while_cond", "resnetish"), 9):
        shutil.copytree(DATA / f"tensorflow/{name}_saved_model", tmp_path / str(version))
    for given in tmp_path, [tmp_path / it for it in ("9", "10", "11")]:
        steps = opscope.passes(given).steps
        assert [(it.name, it.changed) for it in steps] == [
            ("9", False),
            ("10", False),
            ("11", True),
        ]
