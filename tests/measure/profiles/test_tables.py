import pytest

from opscope import OpscopeError
from tests.helpers.support import need
from tests.measure.profiles.making import onnx_model, report, times, unplaced


@pytest.fixture(scope="module")
def model():
    """Its ops are `linear` and `relu` in `layer`, and then `linear_1` in the module `linear`."""
    torch = need("torch")
    net = torch.nn.Sequential()
    net.layer = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Identity())
    net.linear = torch.nn.Linear(4, 4)
    return torch.export.export(net, (torch.ones(2, 4),))


@pytest.mark.parametrize("heading", ["Metric Unit", "measured in"])
def test_a_column_of_units_counts_under_any_heading(heading):
    model = onnx_model("(float[2] x) => (float[2] y) { [a] y = Neg(x) }")
    profile = f"Kernel Name,Metric Name,{heading},Metric Value\na,Duration,msecond,2\n".encode()
    assert report(model, profile=profile)["time_us"] == 2000


@pytest.mark.parametrize(("heading", "op"), [("module", "linear_1"), ("name", "linear")])
def test_the_heading_says_whether_a_name_is_a_modules(model, heading, op):
    assert times(report(model, profile=f"{heading},time_us\nlinear,7\n".encode())) == {op: 7}


def test_a_module_includes_the_rows_within_it(model):
    rows = b"module,time_us\nlayer.0,100\nlayer,120\nlinear,30\n,155\n"
    found = report(model, profile=rows)
    assert times(found) == {"linear": 100, "relu": 20, "linear_1": 30}
    assert unplaced(found) == {"the rest of the model": 5}
    assert report(model, profile=rows.replace(b"time_us", b"self_us"))["time_us"] == 405


@pytest.mark.filterwarnings("ignore:.*no op matches")
def test_a_module_includes_a_part_that_has_no_op(model):
    found = report(model, profile=b"module,time_us\nlayer.2,4\nlayer,120\n")
    assert (found["time_us"], unplaced(found)) == (120, {"layer.2": 4})


def test_a_module_with_less_time_than_its_parts_is_refused(model):
    with pytest.raises(OpscopeError, match="'layer' has less time than the rows within it"):
        report(model, profile=b"module,time_us\nlayer.0,100\nlayer,20\n")
