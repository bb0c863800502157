"""The semantic probabilistic layer (Ahmed et al., 2022): a distribution over valid outputs alone.

p(y) = Σ_m π_m · 1[y ⊨ α] · Π_i q_m(y_i) / Z_m, where the circuit gives each Z_m. One component is the plain
layer, and several are its overparameterised form.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...errors import InvalidRequest, Unsatisfiable
from .circuit import Circuit, Way
from .constraint import OutputConstraint, space_of
from .functions import MOST_ENUMERATED
from .helpers import whole


class ValidOutputs:
    """The distribution, from `logits` [*batch, *shape].

    With `mixture` [*batch, M], the logits of the components' weights, `logits` is [*batch, M, *shape].
    `given` is as for `semantic_loss`.
    """

    def __init__(
        self,
        logits: Tensor,
        constraint: OutputConstraint,
        given: Tensor | None = None,
        *,
        mixture: Tensor | None = None,
    ) -> None:
        self._circuit, self._space = _circuit_of(constraint), (space := space_of(constraint))
        batch = space.batch_of(logits)
        if mixture is None:
            mixture, logits = logits.new_zeros(*batch, 1), logits.unsqueeze(len(batch))
        elif not batch or mixture.shape != batch or not batch[-1] or mixture.softmax(-1).isnan().any():
            shape = list(batch)
            raise InvalidRequest(f"must be a number for each component, in the shape {shape}", "mixture")
        self.batch_shape, components = mixture.shape[:-1], mixture.shape[-1]
        if given is not None:
            given = space.spread(space.read(given, "given", free=True), self.batch_shape, "given")
            given = given.view(*self.batch_shape, 1, *space.outputs)
        self._table = space.table(logits, given).unflatten(0, (-1, components))  # [B, M, N, K]
        self._weights = mixture.reshape(-1, components).to(self._table.dtype).log_softmax(1)  # [B, M]

    def log_prob(self, outputs: Tensor) -> Tensor:
        """Exact, and −∞ for an invalid output. `outputs` may have more leading axes than the batch."""
        outputs = self._space.read(outputs, "outputs").to(self._table.device)
        more = outputs.shape[: max(outputs.ndim - 1 - len(self.batch_shape), 0)]
        rows = self._space.spread(outputs, more + self.batch_shape, "outputs")
        valid = self._circuit.log_probability(self._space.certain(rows)).isfinite()
        scores = self._scores(rows.view(more.numel(), len(self._table), self._space.count))
        return scores.flatten().masked_fill(~valid, -torch.inf).view(more + self.batch_shape)

    @property
    def mode(self) -> Tensor:
        """The most probable output. For a mixture, the most probable among its components' own."""
        best = self._chosen(self._table, "max")  # [B, M, N]
        with torch.no_grad():
            winners = self._scores(best.transpose(0, 1)).argmax(0) if best.shape[1] > 1 else 0
        return best[torch.arange(len(best)), winners].view((*self.batch_shape, *self._space.outputs))

    def sample(self, sample_shape: int | Sequence[int] = ()) -> Tensor:
        """Exact samples, [*sample_shape, *batch, *outputs]."""
        shape = torch.Size([sample_shape] if isinstance(sample_shape, int) else sample_shape)
        whole(min(shape, default=1), "sample_shape", 1)
        count = shape.numel()
        components = torch.multinomial(self._weights.detach().exp(), count, replacement=True)  # [B, S]
        rows = torch.arange(len(components), device=components.device)[:, None]
        drawn = self._chosen(self._table.detach()[rows, components], "sample")
        return drawn.transpose(0, 1).reshape((*shape, *self.batch_shape, *self._space.outputs))

    def _scores(self, outputs: Tensor) -> Tensor:
        """[S, B, N] of valid outputs → log p [S, B]."""
        totals = self._circuit.log_probability(self._table.flatten(0, 1)).view(self._weights.shape)
        _require(totals.isfinite())
        places = outputs.permute(1, 2, 0)[:, None].expand(-1, totals.shape[1], -1, -1)
        joint = self._table.gather(3, places).sum(2) + (self._weights - totals)[..., None]  # [B, M, S]
        impossible = joint.isinf().all(1, keepdim=True)  # where logsumexp's gradient would be NaN
        return joint.masked_fill(impossible, 0).logsumexp(1).masked_fill(impossible[:, 0], -torch.inf).T

    def _chosen(self, table: Tensor, way: Way) -> Tensor:
        """[B, S, N, K] → [B, S, N]."""
        outputs, possible = self._circuit.choose(table.flatten(0, 1), way)
        _require(possible.view(table.shape[:2]))
        return outputs.view(table.shape[:3])


class SemanticProbabilisticLayer(nn.Module):
    """A last layer in `nn.Linear`'s place. From features […, in_features] it gives `ValidOutputs`."""

    def __init__(self, in_features: int, constraint: OutputConstraint, components: int = 1) -> None:
        super().__init__()
        _circuit_of(constraint)
        self.constraint, self.components = constraint, whole(components, "components", 1)
        self.logits = nn.Linear(in_features, components * math.prod(constraint.shape))
        self.mixture = nn.Linear(in_features, components) if components > 1 else None

    def forward(self, features: Tensor, given: Tensor | None = None) -> ValidOutputs:
        logits, shape = self.logits(features), self.constraint.shape
        if self.mixture is None:
            return ValidOutputs(logits.unflatten(-1, shape), self.constraint, given)
        logits = logits.unflatten(-1, (self.components, *shape))
        return ValidOutputs(logits, self.constraint, given, mixture=self.mixture(features))


def _circuit_of(constraint: OutputConstraint) -> Circuit:
    space_of(constraint)
    if not isinstance(constraint._solver, Circuit):
        cause = f"a function of over {MOST_ENUMERATED:,} possible outputs is only sampled"
        raise InvalidRequest(f"{cause}, which guarantees nothing; write it as a formula", "constraint")
    return constraint._solver


def _require(possible: Tensor) -> None:
    """[B, …]."""
    if not possible.all():
        row = int((~possible).nonzero()[0, 0])
        raise Unsatisfiable(
            f"no valid output of example {row} agrees with `given` and any infinite logits", "given"
        )
