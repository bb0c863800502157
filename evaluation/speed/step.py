"""One step of the language model: how near it comes to the memory's speed, and to the float32 network."""

import time
from typing import Any

import torch
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from ...lm.int8 import Int8Linear
from ...lm.language_model import HuggingFaceModel
from ...lm.packing import PackedLinear, TorchPackedLinear
from .work import STEPS, Report, counted, summary

_ROWS = (1, 4, 16, 64)
_PROBE_BYTES = 1 << 30  # more than any cache holds
_TEXTS = 8


def measure(lm: HuggingFaceModel, plain: PreTrainedModel, report: Report) -> dict[str, Any]:
    layers = (layer for layer in plain.modules() if isinstance(layer, torch.nn.Linear | Conv1D))
    weights = sum(layer.weight.numel() for layer in layers)
    size, bandwidth = weights * bytes_a_weight(lm.network), _bandwidth(plain.device)
    limit, rows = 1000 * size / bandwidth, list[dict[str, Any]]()
    for count in counted(_ROWS, report):
        times = _step_times(lm, count)
        over_limit = summary(each / limit for each in times)
        gflops = summary(2e-6 * weights * count / each for each in times)
        rows.append({"rows": count, "step_ms": summary(times), "over_limit": over_limit, "gflops": gflops})
    figures = {"weights_mb": size / 1e6, "bandwidth_gb_s": bandwidth / 1e9, "limit_ms": limit}
    return {name: round(value, 2) for name, value in figures.items()} | {"rows": rows, "kl": _kl(lm, plain)}


def bytes_a_weight(network: PreTrainedModel) -> int:
    def has(kind: Any) -> bool:
        return any(isinstance(layer, kind) for layer in network.modules())

    return 1 if has(Int8Linear) else 2 if has(PackedLinear | TorchPackedLinear) else network.dtype.itemsize


def _bandwidth(device: torch.device) -> float:
    """Bytes a second: the best of several reads."""
    probe, best = torch.ones(_PROBE_BYTES // 4, device=device), 0.0
    for _ in range(8):
        started = time.perf_counter()
        probe.sum().item()
        best = max(best, _PROBE_BYTES / (time.perf_counter() - started))
    return best


def _step_times(lm: HuggingFaceModel, rows: int) -> list[float]:
    run, times = lm.begin([lm.start]), list[float]()
    parents = [0] * rows * len(run.logits)
    for _ in range(STEPS):
        started = time.perf_counter()
        run.advance(parents, range(rows))
        parents = range(len(run.logits))
        times.append(1000 * (time.perf_counter() - started))
    return times


@torch.inference_mode()
def _kl(lm: HuggingFaceModel, plain: PreTrainedModel) -> float:
    """The mean of KL(float32 ‖ ours) over the next-token distributions of sampled texts."""
    rng, run, ours = torch.Generator().manual_seed(0), lm.begin([lm.start]), list[torch.Tensor]()
    tokens = torch.full((_TEXTS, 1), lm.start)
    for step in range(STEPS):
        ours.append(torch.from_numpy(run.logits).double().log_softmax(1).expand(_TEXTS, -1))
        tokens = torch.cat([tokens, torch.multinomial(ours[-1].exp(), 1, generator=rng)], 1)
        run.advance(range(_TEXTS) if step else [0] * _TEXTS, tokens[:, -1].tolist())
    expected = plain(tokens[:, :-1].to(plain.device)).logits.cpu().double().log_softmax(2)
    return float(f"{(expected.exp() * (expected - torch.stack(ours, 1))).sum(2).mean():.3g}")
