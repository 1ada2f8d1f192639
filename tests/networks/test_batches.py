"""On a GPU, pictures of any shapes share the networks' passes. Here PyTorch may be on the CPU."""

import logging
from collections import Counter
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

import gpufacade as gf
from gpufacade import backend
from gpufacade.backend import pools
from gpufacade.backend.stacks import Stack
from gpufacade.datasets.synthetic import draw_facade
from gpufacade.models.model_file import prefixed
from gpufacade.models.presets.dino import Labeller, settings_of
from gpufacade.networks import dinov2, head, runtimes
from gpufacade.networks.backbone import identify
from gpufacade.networks.looks import Budget
from tests.backbones import VARIABLE, pytorch_as_on_a_gpu, tiny_backbone
from tests.backends import on_host, using
from tests.emulator import machine

BUDGET = Budget(48, 20, 24)
GRIDS = [(6, 8), (8, 6), (4, 12), (7, 7), (3, 3), (6, 8)]


def pictures(grids):
    return [
        draw_facade(seed, (168, 168))[0][: 14 * rows, : 14 * columns]
        for seed, (rows, columns) in enumerate(grids)
    ]


@pytest.fixture
def labeller(tmp_path, monkeypatch):
    """With random weights, so that any padding that it saw would show."""
    monkeypatch.setenv(VARIABLE, str(tiny_backbone(tmp_path / "tiny")))
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "notes"))

    def made(budget=BUDGET):
        chance, weights = np.random.default_rng(0), {}
        for name, shape in head.weight_shapes(96, 5, looks_twice=bool(budget)).items():
            drawn = chance.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
            weights[name] = np.ones(shape) if name.endswith("deviation") else drawn
        if budget:
            weights["guide.bias"][:] = 0.6
        return Labeller(settings_of(identify(None), budget), prefixed("head", weights), 5)

    return made


@pytest.fixture
def with_pytorch(cuda_backend):
    on_gpu = nullcontext() if cuda_backend == "gpu" else pytorch_as_on_a_gpu()
    with on_gpu, machine.configured(checked=False):
        yield cuda_backend


def scores(labeller, images):
    return [it.astype(int) for it in on_host(labeller.scores(Stack.of(images)).pictures())]


@pytest.mark.dino
@pytest.mark.parametrize("budget", [BUDGET, None])
def test_a_picture_does_not_depend_on_its_batch(with_pytorch, labeller, budget):
    model, images = labeller(budget), pictures([*GRIDS, (1, 12)])
    for image, found in zip(images, scores(model, images), strict=True):
        [alone] = scores(model, [image])
        assert alone.std(axis=(0, 1)).max() > 5
        if with_pytorch == "gpu":  # where half precision may tip the choice of a patch
            assert np.median(np.abs(found - alone)) <= 1
        else:
            assert np.abs(found - alone).max() <= 1


def test_without_pytorch_the_cuda_back_end_gives_the_cpus_scores(
    cuda_backend, labeller, monkeypatch
):
    monkeypatch.setattr(runtimes, "is_on_gpu", lambda: False)
    model, images = labeller(), pictures(GRIDS[:3])
    with using("numpy"):
        expected = [scores(model, [image])[0] for image in images]
    for pair in zip(scores(model, images), expected, strict=True):
        np.testing.assert_array_equal(*pair)


@pytest.mark.dino
def test_a_batch_takes_two_passes_and_no_more_launches_or_uploads_than_a_pair(
    labeller, monkeypatch
):
    calls, costs = Counter(), []
    for module, name in (dinov2, "tokens"), (head, "need"), (head, "probabilities"):
        network = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, name=name, it=network: calls.update([name]) or it(*a)
        )
    with using("emulated", checked=False), pytorch_as_on_a_gpu():
        model = labeller()
        scores(model, pictures(GRIDS[:1]))
        for images in pictures(GRIDS[:2]), pictures(GRIDS):
            stack = Stack.of(images)
            calls.clear()
            with machine.counting() as counts:
                model.scores(stack)
            assert calls == {"tokens": 2, "need": 1, "probabilities": 1}
            costs.append((counts.launches.total(), len(counts.uploads), counts.waits))
    assert costs[0] == costs[1]


@pytest.mark.dino
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CUDA out of memory. Tried to allocate 20.00 MiB", MemoryError),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", MemoryError),
        ("shapes cannot be multiplied", RuntimeError),
    ],
)
def test_pytorch_reports_a_full_gpu_as_the_back_end_does(message, expected):
    program = runtimes.Program(mock.Mock(side_effect=RuntimeError(message)), {})
    with using("numpy"), pytorch_as_on_a_gpu(), pytest.raises(expected):
        program(np.zeros(1))


@pytest.mark.dino
def test_pytorchs_pool_is_emptied_with_the_others(monkeypatch):
    import torch

    runtimes.fitting()  # which imports it
    monkeypatch.setattr(torch.cuda.memory, "is_initialized", lambda: True)
    monkeypatch.setattr(torch._C, "_cuda_emptyCache", emptied := mock.Mock(), raising=False)
    pools.empty_all()
    emptied.assert_called_once()


@pytest.mark.dino
def test_pytorch_works_on_cupys_stream(monkeypatch):
    import torch

    from gpufacade.networks import on_torch

    monkeypatch.setattr(torch.cuda, "stream", lambda stream: stream)
    monkeypatch.setattr(torch.cuda, "default_stream", lambda gpu: ("default", gpu))
    monkeypatch.setattr(torch.cuda, "ExternalStream", lambda handle, gpu: (handle, gpu))
    with using("emulated"), backend.xp.cuda.Device(1):
        array = backend.xp.zeros(1)
        assert on_torch._in_order_with(array) == ("default", 1)
        with backend.xp.cuda.Stream(non_blocking=True) as stream:
            assert on_torch._in_order_with(array) == (stream.ptr, 1)


@pytest.mark.dino
@pytest.mark.gpu
def test_two_threads_with_their_own_streams_get_their_own_results(labeller):
    from concurrent.futures import ThreadPoolExecutor

    def on_a_new_stream(images):
        with backend.xp.cuda.Stream(non_blocking=True):
            return [scores(model, images)[0] for _ in range(20)]

    with using("gpu"), ThreadPoolExecutor(2) as threads:
        model, batches = labeller(), [pictures(GRIDS), pictures(GRIDS[::-1])]
        for images, runs in zip(batches, threads.map(on_a_new_stream, batches), strict=True):
            assert np.abs(np.array(runs) - scores(model, images)[0]).max() <= 1


@pytest.mark.dino
@pytest.mark.parametrize(
    ("is_available", "fault", "said"),
    [
        (False, None, "finds no GPU"),
        (True, "CUDA error: no kernel image is available\nmore", "(CUDA error: no kernel image"),
        (True, "CUDA out of memory", None),
        (True, None, None),
    ],
)
def test_a_card_that_pytorch_cannot_use_gets_the_cpus_network(
    monkeypatch, caplog, is_available, fault, said
):
    import torch

    runtimes.fitting()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=fault and RuntimeError(fault)))
    runtimes._torch_runs_on.cache_clear()
    try:
        with using("emulated"), caplog.at_level(logging.WARNING, gf.__name__):
            assert {runtimes.runtime().takes_batches for _ in range(2)} == {not said}
    finally:
        runtimes._torch_runs_on.cache_clear()
    assert len(caplog.messages) == bool(said)
    assert all(said in it and "runs on the CPU" in it for it in caplog.messages)
