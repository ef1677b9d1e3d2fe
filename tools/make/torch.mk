# highbeam.torchmetrics, against torch-pointcloud and across two processes.
# PyPI's PyTorch for Linux brings gigabytes of CUDA, so this takes conda-forge's CPU build.

TORCH_ENV := .work/torch

$(TORCH_ENV)/bin/python:
	micromamba create --yes --quiet --prefix $(abspath $(TORCH_ENV)) --override-channels \
		--channel conda-forge python=3.11 pytorch-cpu=2.13.0 pip

$(TORCH_ENV)/installed: tools/make/torch.txt | $(TORCH_ENV)/bin/python
	$(TORCH_ENV)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

.PHONY: test-torch
test-torch: dist $(TORCH_ENV)/installed
	$(TORCH_ENV)/bin/python -m pip install --quiet --no-deps --force-reinstall $(DIST)/*.whl
	$(TORCH_ENV)/bin/python -m pytest -m torch tests/api/torchmetrics
