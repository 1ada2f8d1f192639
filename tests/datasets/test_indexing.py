"""A data set is a sequence of samples, as PyTorch's loaders want one."""

import pickle

import numpy as np
import pytest

import gpufacade as gf
from gpufacade.datasets.synthetic import write_dataset


@pytest.fixture
def data(tmp_path):
    write_dataset(tmp_path, n_train=3, n_test=2, shape=(32, 40))
    return gf.open_dataset(tmp_path)


def test_indices_and_slices_are_those_of_a_list(data):
    samples = list(data)
    for index in (0, 4, -1, -5, np.int64(2)):
        assert data[index] is samples[index]
    for part in (slice(1, 3), slice(None, None, -2), slice(9, None)):
        assert list(data[part]) == samples[part]
        assert data[part].class_names == data.class_names
    for index in (5, -6):
        with pytest.raises(IndexError, match=f"no sample {index}: the data set has 5"):
            data[index]
    with pytest.raises(TypeError):
        data["facade_0000"]


def test_it_survives_the_way_to_a_spawned_worker(data, tmp_path):
    image, annotation = data[-1].read()
    in_memory = gf.make_dataset([image], [annotation.class_map], data.class_names)
    for given in (data, data.for_testing(), gf.open_dataset(tmp_path, split="all"), in_memory):
        found = pickle.loads(pickle.dumps(given))
        np.testing.assert_array_equal(found[-1].read_image(), given[-1].read_image())
        maps = (it[-1].read_annotation().class_map for it in (found, given))
        np.testing.assert_array_equal(*maps)


def class_maps(samples):
    return np.stack([sample.read().annotation.class_map for sample in samples])


@pytest.mark.dino
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pytorch_loader_reads_it_in_workers(data, method):
    from torch.utils.data import DataLoader

    options = {"num_workers": 1, "multiprocessing_context": method, "collate_fn": class_maps}
    batches = list(DataLoader(data, batch_size=2, **options))
    np.testing.assert_array_equal(np.concatenate(batches), class_maps(data))
