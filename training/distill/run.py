"""Distils a language model into an HMM: sample, start from its hidden states, then fit by EM."""

import logging
import math
import time
from dataclasses import asdict, replace

import numpy as np
import torch

from ...decoding.loading import template_of
from ...errors import InternalError, InvalidRequest
from ...hmm.dense import AnyHmm, DenseHmm
from ...hmm.fit.em import Fitting
from ...hmm.fit.groups import group_tokens
from ...hmm.fit.latent import dense_start, sparse_start
from ...hmm.fit.recipe import Recipe
from ...hmm.fit.samples import Samples
from ...hmm.io.file import hmm_of, tensors_of
from ...lm.backends import is_gguf, load_language_model
from ...lm.sampler import TOP, Sampler
from ...store import store
from ...utils.columns import Column
from ...utils.progress import Progress, silent
from ..checkpoint import Checkpoint
from ..cluster import Cluster
from ..corpus import describe, read_corpus, read_prompts
from ..flags import Distilling, settings_of
from ..record import record
from .sample_cache import SampleCache
from .storing import store_with_hmm
from .teacher_samples import Shard, corpus_batches, draw_batches, encode_prompts, last_texts

log = logging.getLogger("foreword")
_SAMPLING_SHARE = 0.75  # of a time budget
_LATENT_TOKENS = 250_000  # clustered at the start; a dense HMM takes 256 for each state if that is more


def distill(flags: Distilling, cluster: Cluster, progress: Progress = silent) -> None:
    """Stores `flags.model`, with all else that it has and the new HMM, as `flags.name`."""
    store.check_name_is_free(flags.name)
    _Run(flags.settled(), cluster, progress).finish()


class _Run:
    def __init__(self, flags: Distilling, cluster: Cluster, progress: Progress) -> None:
        self.flags, self.cluster, self.progress, began = flags, cluster, progress, time.monotonic()
        self.recipe, self.parent = Recipe(passes=flags.passes), store.find(flags.model)
        if flags.int8 and is_gguf(self.parent):
            raise InvalidRequest("a GGUF file runs in its own quantisation", "int8")
        self.corpus = read_corpus(flags.corpus, column=Column(flags.column)) if flags.corpus else []
        self.data: dict[str, object] = {"corpus": describe(flags.corpus, self.corpus)} if flags.corpus else {}
        lines = read_prompts(flags.prompts, flags.prompts_column) if flags.prompts else [""]
        if flags.prompts:
            self.data["prompts"] = describe(flags.prompts, lines)
        self.lm = lm = load_language_model(self.parent, cluster.device, "int8" if flags.int8 else None)
        if flags.group_size and flags.states > flags.group_size * len(lm.vocabulary):
            most = flags.group_size * len(lm.vocabulary)
            raise InvalidRequest(f"can be at most {most} for this vocabulary", "states")
        prompts = encode_prompts(lines, flags.chat, lm, template_of(self.parent, lm))
        # Dense EM reads the drawn tokens alone, and on a GPU there are too many to keep more of them.
        self.cache = SampleCache(Sampler(lm, 0 if flags.dense else TOP), prompts, flags.seed, cluster.size)
        self.checkpoint = Checkpoint(flags.name, [settings_of(flags), self.data, lm.digest])
        self.saved = cluster.agree(self.checkpoint.load() if cluster.leads else {})
        self.began = began - self.saved.get("seconds", 0)  # a resumed run has only the rest of its budget

    def finish(self) -> None:
        flags, cluster = self.flags, self.cluster
        corpus = corpus_batches(self.corpus, flags.corpus, self.lm) if flags.corpus else []
        batches, sizes = self._sample()
        shard = Shard.of(batches, corpus[cluster.rank :: cluster.size])
        fitting = self._resumed()
        if fitting is None:
            count = max(_LATENT_TOKENS, 256 * flags.states * flags.dense)
            texts = last_texts(batches, sizes, count, cluster) if sizes else Shard.of(corpus).train[0]
            start = self._start(texts, shard)
            fitting = Fitting(start, start)
        batches.clear()
        self._fit(fitting, shard, sum(sizes))
        held_out = sum(cluster.gather(sum(len(part.tokens) for part in shard.held_out)))
        if cluster.leads:
            sampled = {"sampled_from": flags.model, "tokens": sum(sizes), "held_out_tokens": held_out}
            metrics = {"held_out_log_likelihood": max(fitting.curve), "passes": len(fitting.curve)}
            made = record(["distill"], asdict(flags), sampled | self.data, cluster.device, metrics)
            store_with_hmm(self.parent, flags.name, fitting.best, self.lm.vocabulary, made, fitting.curve)
            self.checkpoint.remove()

    def _deadline(self, share: float) -> float:
        return self.began + 60 * share * self.flags.minutes if self.flags.minutes else math.inf

    def _sample(self) -> tuple[list[Samples], list[int]]:
        tokens, deadline = self.saved.get("tokens", self.flags.tokens), self._deadline(_SAMPLING_SHARE)
        resumed = "tokens" in self.saved  # EM has begun, and must go on with the same samples

        def report(drawn: int) -> None:
            if tokens is None:
                total = max(round(deadline - self.began), 1)
                seconds = min(round(time.monotonic() - self.began), total)
                self.progress("sampling", seconds, total, f"s, {drawn} tokens" if drawn else "s")
            elif tokens:
                self.progress("sampling", min(drawn, tokens), tokens, "tokens")
            if self.cluster.leads and not resumed:
                self.checkpoint.save({"seconds": time.monotonic() - self.began})

        wanted = math.inf if tokens is None else tokens
        return draw_batches(self.cache, wanted, math.inf if resumed else deadline, self.cluster, report)

    def _start(self, texts: Samples, shard: Shard) -> AnyHmm:
        flags, recipe, lm, size = self.flags, self.recipe, self.lm, len(self.lm.vocabulary)
        self.progress("initialising", 0, 1, "")
        if flags.random_start:
            texts = replace(texts, hidden=texts.hidden[:, :0])
        frequency = sum((part.frequency(size) for part in shard.train), np.zeros(size))
        self.cluster.add_up(torch.from_numpy(frequency))
        if not self.cluster.leads:
            start = None
        elif flags.group_size:
            count = flags.states // flags.group_size
            groups = group_tokens(lm.vocabulary, lm.embeddings, frequency + recipe.floor, count, flags.seed)
            start = sparse_start(texts, groups, flags.group_size, flags.seed, recipe)
        else:
            start = dense_start(texts, flags.states, size, flags.seed, recipe, self.cluster.device)
        tensors = self.cluster.agree(_packed(start) if start else {})
        self.progress("initialising", 1, 1, "")
        return self._unpacked(tensors)

    def _fit(self, fitting: Fitting, shard: Shard, tokens: int) -> None:
        """At least one pass, and then none that would run past the budget."""
        last = 0.0
        while True:
            started = time.monotonic()
            late = bool(fitting.curve) and started + last > self._deadline(1)
            if self.cluster.agree(late or fitting.is_done(self.recipe)):
                if self.cluster.leads and not fitting.is_done(self.recipe):
                    passes = len(fitting.curve)
                    log.warning("--minutes ended EM after pass %d, before it had converged", passes)
                return
            fitting.advance(
                shard.train, shard.held_out, self.recipe, self.cluster.add_up, self.cluster.device
            )
            if not math.isfinite(likelihood := fitting.curve[-1]):
                where = f"pass {len(fitting.curve)}: the held-out log-likelihood is {likelihood}"
                raise InternalError(f"EM diverged at {where}; try another --seed, or fewer --states")
            last = time.monotonic() - started
            if self.cluster.leads and (self.checkpoint.due or len(fitting.curve) == 1):
                state = {"seconds": time.monotonic() - self.began, "tokens": tokens, "curve": fitting.curve}
                best = {} if fitting.best is fitting.latest else {"best": _packed(fitting.best)}
                self.checkpoint.save(state | best | {"latest": _packed(fitting.latest)})
            note = f"passes at most, held-out log-likelihood {fitting.curve[-1]:.3f}"
            point = {"held_out_log_likelihood": fitting.curve[-1]}
            self.progress("fitting", len(fitting.curve), self.recipe.passes, note, **point)

    def _resumed(self) -> Fitting | None:
        if "latest" not in self.saved:
            return None
        latest, best = self._unpacked(self.saved.pop("latest")), self.saved.pop("best", None)
        self.progress("resuming after pass", len(self.saved["curve"]), self.recipe.passes, "")
        return Fitting(latest, self._unpacked(best) if best else latest, self.saved["curve"])

    def _unpacked(self, tensors: dict[str, torch.Tensor]) -> AnyHmm:
        hmm = hmm_of({name: tensor.numpy() for name, tensor in tensors.items()}, len(self.lm.vocabulary))
        return DenseHmm.of(hmm, self.cluster.device) if isinstance(hmm, DenseHmm) else hmm


def _packed(hmm: AnyHmm) -> dict[str, torch.Tensor]:
    """Torch cannot pickle 16-bit unsigned integers."""
    arrays = tensors_of(hmm).items()
    return {name: torch.from_numpy(a.astype(np.int32) if a.dtype == np.uint16 else a) for name, a in arrays}
