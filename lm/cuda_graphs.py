"""Records a pass as a CUDA graph. Python takes longer to launch its kernels than a GPU to run them."""

import logging
from collections.abc import Callable

import torch

from ..errors import cause_of
from ..utils.settings import Settings

log = logging.getLogger("foreword")
Work = Callable[[], None]


class Recorder:
    """Its graphs share their working memory, so only one may run at a time."""

    def __init__(self, device: torch.device) -> None:
        self.active, self._device = device.type == "cuda" and Settings().cuda_graphs, device
        self._memory = self._stream = None

    def record(self, work: Work) -> Work | None:
        """What does `work` again on the same tensors. None if it cannot, as when it reads from the device."""
        try:
            return self._capture(work)
        except RuntimeError as error:
            log.warning(
                "this model runs without CUDA graphs, since one failed to record: %s", cause_of(error)
            )
            self.active = False
            return None

    def start_again(self) -> None:
        """For when all its graphs are gone. torch frees their memory then, and refuses to use it again."""
        self._memory = None

    def _capture(self, work: Work) -> Work:
        self._stream = self._stream or torch.cuda.Stream(self._device)  # memory is shared only within one
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            work()  # libraries set themselves up for each stream
            graph, self._memory = torch.cuda.CUDAGraph(), self._memory or torch.cuda.graph_pool_handle()
            # Other threads may be filling a dense HMM's tables meanwhile.
            with torch.cuda.graph(graph, self._memory, self._stream, capture_error_mode="thread_local"):
                work()
        return graph.replay
