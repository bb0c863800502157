import multiprocessing
import sys

import pytest
import torch


@pytest.mark.skipif(sys.platform != "linux", reason="forking is unsafe elsewhere")
def test_a_process_that_forks_after_loading_writes_on_both_sides(gpt2):
    def write():
        response = gpt2.generate("The", {"include": ["dog"]}, max_tokens=4, decoding="greedy")
        return response.choices[0].text, torch.get_num_threads()

    context, threads = multiprocessing.get_context("fork"), torch.get_num_threads()
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(write()))
    torch.set_num_threads(2)
    try:
        expected = write()
        child.start()
        assert ours.poll(60), "the child hangs"
        assert ours.recv() == write() == expected
    finally:
        torch.set_num_threads(threads)
        if child.pid:
            child.kill()
            child.join()
