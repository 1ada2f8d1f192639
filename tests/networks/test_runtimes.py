"""One definition of each network gives the same on both runtimes, and what transformers gives."""

import os
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.backend.stacks import Frames, Stack
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.networks import runtimes
from gpufacade.networks.backbone import Backbone
from gpufacade.networks.looks import Budget, batches_of, look, sights
from tests.backbones import pytorch_as_on_a_gpu, tiny_backbone
from tests.backends import using

PHOTO = draw_facade(3, (84, 126))[0]  # 6 × 9 patches


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with using("numpy"):
        yield


def tokens_of(backbone, photos=(PHOTO,), cells=None):
    return look(backbone, Stack.of(photos), Frames([(6, 9)] * len(photos)), cells)


@pytest.mark.dino
@pytest.mark.parametrize("gated", [False, True])
def test_both_runtimes_give_the_tokens_of_transformers(tmp_path, gated):
    import torch

    transformers = pytest.importorskip("transformers")
    folder = tiny_backbone(tmp_path / "tiny", gated=gated)
    network = transformers.Dinov2Model.from_pretrained(folder)
    pixels = (PHOTO / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        given = torch.tensor(pixels).float().permute(2, 0, 1)[None]
        states = network(given, output_hidden_states=True).hidden_states[1:]
        expected = torch.cat([network.layernorm(state[0, 1:]) for state in states], 1).numpy()

    np.testing.assert_allclose(tokens_of(Backbone(folder))[0], expected, atol=0.03)
    with pytorch_as_on_a_gpu():
        alone, beside = tokens_of(Backbone(folder), [PHOTO, PHOTO[::-1].copy()])
    np.testing.assert_allclose(alone, expected, atol=1e-4)
    assert np.abs(beside - expected).max() > 0.1


def test_on_the_cpu_a_photo_does_not_depend_on_its_batch_or_the_threads(tmp_path, monkeypatch):
    backbone = Backbone(tiny_backbone(tmp_path / "tiny"))
    monkeypatch.setenv("GPUFACADE_THREADS", "1")
    [alone] = tokens_of(backbone)
    assert batches_of(Frames([(84, 126)] * 2)) == [[0], [1]]
    monkeypatch.setenv("GPUFACADE_THREADS", "3")
    np.testing.assert_allclose(tokens_of(backbone)[0], alone, atol=0.03)


def test_picked_patches_keep_their_places(tmp_path):
    backbone = Backbone(tiny_backbone(tmp_path / "tiny"))
    plain = np.full_like(PHOTO, 90)  # so that only its place tells a patch from another
    [whole], picked = tokens_of(backbone, [plain]), np.arange(1, 54, 2, dtype=np.int32)
    [some] = tokens_of(backbone, [plain], picked[None])
    nearest = np.linalg.norm(some[:, None] - whole, axis=2).argmin(axis=1)
    np.testing.assert_array_equal(nearest, picked)


@pytest.mark.parametrize(
    ("needed_rows", "grid"),
    [(4, (6, 9)), (2, (8, 11)), (1, (12, 18))],
)
def test_the_second_look_magnifies_what_the_first_finds_needy(tmp_path, needed_rows, grid):
    def guide(tokens):
        return np.repeat(np.arange(4) < needed_rows, 6).astype(np.float32)

    backbone, photo = Backbone(tiny_backbone(tmp_path / "tiny")), draw_facade(3, (168, 252))[0]
    sight = sights(backbone, Budget(216, 24, 54), guide, Stack.of([photo]))
    is_picked = sight.shares[0, ..., 0] > 0
    assert [len(tokens) for tokens in sight.tokens] == [54, 24]
    assert is_picked.shape == grid
    assert is_picked[: grid[0] * needed_rows // 4].all()


_LARGEST_PRODUCTS = """
import numpy as np
from gpufacade.networks import on_onnx

layer = {"it.weight": np.ones((32, 64), "f4"), "it.bias": np.zeros(32, "f4")}
program = on_onnx.Runtime(lambda layers, values: layers.linear(values, "it", rough=True), layer)
print(round(program(np.ones((8, 64), "f4")).min()))
"""


@pytest.mark.parametrize("has_vnni", [True, False])
def test_eight_bit_products_do_not_overflow(has_vnni):
    """Valgrind's processor has AVX2, and no VNNI."""
    if not has_vnni and not (shutil.which("valgrind") and platform.machine() == "x86_64"):
        pytest.skip("needs valgrind on x86-64")
    command = [sys.executable, "-c", _LARGEST_PRODUCTS]
    command = command if has_vnni else ["valgrind", "-q", "--tool=none", *command]
    assert subprocess.check_output(command, text=True).strip() == "64"


@pytest.mark.parametrize("order", ["onnx, {}", "{}, onnx"])
def test_a_program_may_import_all_of_onnx_too(order):
    imports = "import " + order.format("gpufacade.networks.onnx_graph")
    use = "assert isinstance(onnx.helper.make_model(onnx.GraphProto()), onnx.ModelProto)"
    subprocess.run([sys.executable, "-c", f"{imports}\n{use}\n{_LARGEST_PRODUCTS}"], check=True)


def test_onnx_runtime_keeps_no_identifier_to_report(tmp_path):
    others = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    command = [sys.executable, "-c", _LARGEST_PRODUCTS]
    subprocess.run(command, env=others | {"HOME": str(tmp_path)}, check=True, capture_output=True)
    assert list(tmp_path.rglob("*Microsoft*")) == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_run_a_network_that_its_parent_ran(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFACADE_THREADS", "2")
    backbone = Backbone(tiny_backbone(tmp_path / "tiny"))
    [expected] = tokens_of(backbone)
    if not (child := os.fork()):
        try:
            os._exit(int(not np.array_equal(tokens_of(backbone)[0], expected)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_broken_library_is_reported_with_its_real_cause(monkeypatch):
    def broken(name):
        raise RuntimeError("operator torchvision::nms does not exist")

    monkeypatch.setattr(runtimes, "find_spec", lambda name: True)
    monkeypatch.setattr(runtimes, "import_module", broken)
    for use, library in (runtimes.fitting, "PyTorch"), (runtimes.runtime, "ONNX Runtime"):
        with pytest.raises(gf.ModelError, match=f"{library}.*torchvision::nms") as error:
            use()
        assert "extra" not in str(error.value)
    monkeypatch.setattr(runtimes, "find_spec", lambda name: None)
    with pytest.raises(gf.ModelError, match=r"pip install '\.\[dino\]'"):
        runtimes.fitting()
