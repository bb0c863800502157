"""The settings of EM, chosen by the likelihood of held-out samples."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    passes: int = 50  # at most; held-out likelihood stops them sooner
    discount: float = 0.005  # taken from each transition's count and given to the back-off
    drawn_discount: float = 1.0  # taken first from the part that drawn tokens gave
    prior: float = 1.0  # counts added to each state's back-off
    rank: int = 32  # of the back-off
    max_direct: int = 400_000  # transitions kept; the discount rises to meet it
    shrinkage: float = 1.0  # counts by which emissions lean to what is usual
    floor: float = 0.05  # added to each token's count, so that none is impossible
