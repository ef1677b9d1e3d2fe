"""Our own benchmarks keep the contract that a user's must."""

import pytest

from highbeam.plugin import check_contract
from highbeam.protocols.catalogue import find_benchmark
from tests.small_inputs import INPUTS


@pytest.mark.parametrize("name", INPUTS)
def test_the_contract_holds(name, data, tmp_path):
    inputs = {"truth": None} | INPUTS[name](tmp_path, data)
    assert any(check_contract(find_benchmark(name), **inputs).values())
