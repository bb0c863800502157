"""Devices to test on: a GPU if there is one, and a simulated one that counts transfers to the host."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))
DEVICES = ["cpu", CUDA]
SIMULATED, _CPU = torch.device("xpu", 0), torch.device("cpu")
_READS = {"item", "tolist", "equal", "__bool__", "__int__", "__float__", "__index__", "__contains__"}
_SIZED_BY_VALUES = {"nonzero", "argwhere", "masked_select", "unique", "bincount"}


def _there(value):
    return getattr(value, "simulated", False)


def _placed(value):
    for tensor in tree_leaves(value):
        if isinstance(tensor, torch.Tensor):
            tensor.simulated = True
    return value


class Simulation(TorchFunctionMode):
    """Inside it, a tensor on `SIMULATED` is computed on the CPU, under a GPU's rules.

    It cannot be mixed with the host's or given to numpy. `transfers` has the size of each read of one,
    and `waits` counts the copies to it that CUDA would wait for.
    """

    def __init__(self):
        super().__init__()
        self.transfers, self.waits = [], 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name in ("__get__", "__set__"):
            return self._attribute(func, *args)
        if name in ("to", "cpu"):
            return self._moved(
                args[0], *torch._C._nn._parse_to(*args[1:] or [_CPU] * (name == "cpu"), **kwargs)
            )
        if str(kwargs.get("device")) == str(SIMULATED):
            if "generator" in kwargs:
                raise RuntimeError(f"{name} was given the host's generator")
            return _placed(func(*args, **kwargs | {"device": _CPU}).clone())
        tensors = [it for it in tree_leaves((args, kwargs)) if isinstance(it, torch.Tensor)]
        if not any(map(_there, tensors)) or name == "_has_compatible_shallow_copy_type":
            return func(*args, **kwargs)
        indexing = name in ("__getitem__", "__setitem__")
        operands = (
            [it for it in (args[0], *args[2:]) if isinstance(it, torch.Tensor)] if indexing else tensors
        )
        if name in ("numpy", "__array__") or any(it.ndim and not _there(it) for it in operands):
            raise RuntimeError(f"{name} mixes the device with the host")
        masked = indexing and any(getattr(it, "dtype", None) == torch.bool for it in tree_leaves(args[1]))
        if indexing:
            indices = args[1] if isinstance(args[1], tuple) else args[1:2]
            from_host = [
                it for it in indices if isinstance(it, list | np.ndarray | torch.Tensor) and not _there(it)
            ]
            a_number = name == "__setitem__" and any(map(_there, indices)) and not _there(args[2])
            self.waits += bool(from_host) or a_number
            self.transfers += [1 for it in indices if _there(it) and not it.ndim]
        if name in _READS:
            self.transfers.append(args[0].numel())
        elif masked or name in _SIZED_BY_VALUES:
            self.transfers.append(1)
        return _placed(func(*args, **kwargs))

    def _attribute(self, func, tensor, *value):
        if value:
            tensor.simulated = _there(value[0] if func.__self__.__name__ == "data" else tensor)
        result = func(tensor, *value)
        if not _there(tensor):
            return result
        return SIMULATED if isinstance(result, torch.device) else _placed(result)

    def _moved(self, tensor, device, dtype, *_):
        there = device == SIMULATED if device else _there(tensor)
        if _there(tensor) and not there:
            self.transfers.append(tensor.numel())
        self.waits += there and not _there(tensor)
        result = tensor.to(dtype or tensor.dtype, copy=there != _there(tensor))
        return _placed(result) if there else result
