"""Shares a kernel's tasks among torch's own threads.

numba's `prange` would start a second pool, whose threads fight torch's for the cores between operations.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT, _LONG, _POINTER = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
_BODY = ir.FunctionType(ir.VoidType(), [_POINTER])
_GOMP_PARALLEL = ir.FunctionType(ir.VoidType(), [_BODY.as_pointer(), _POINTER, _INT, _INT])
_SOFTLY = 1  # omp_pause_soft, which keeps the number of threads
_sharing: set[int] = set()  # the Python threads that divide the cores between them


class Team(NamedTuple):
    address: int  # of the function that starts its threads
    size: int


def team() -> Team:
    """This caller's share of torch's threads, or one where its pool cannot be reached."""
    callers = max(len(_sharing), 1)
    return Team(pool_address(), max(torch.get_num_threads() // callers, 1) if pool_address() else 1)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """For work beside other threads' kernels. A team that outnumbers the cores waits for its slowest."""
    _sharing.add(threading.get_ident())
    try:
        yield
    finally:
        _sharing.remove(threading.get_ident())


@cache
def _openmp(name: str) -> Any:
    """A function of the OpenMP library that torch uses, or None."""
    return getattr(ctypes.CDLL(torch._C.__file__), name, None)


@cache
def pool_address() -> int:
    """GNU's and LLVM's OpenMP both have this entry point. 0 if torch was built with neither."""
    return ctypes.cast(_openmp("GOMP_parallel"), ctypes.c_void_p).value or 0


# A forked child has none of its parent's threads, and GNU's OpenMP would wait for them for ever. So they are
# dismissed before a fork, and each process starts its own when it next needs them.
if sys.platform == "linux" and (_pause := _openmp("omp_pause_resource_all")):
    os.register_at_fork(before=partial(_pause, _SOFTLY))


def in_parallel(kernel: Any) -> Any:
    """For use inside kernels: `run(team, count, arguments)` calls `kernel(task, *arguments)` for each task.

    A thread takes the next task when it is free. `kernel` must neither allocate nor raise: see `simd.inner`.
    """

    def run(typing: Any, team: Any, count: Any, arguments: Any) -> Any:
        called = typing.resolve_function_type(types.Dispatcher(kernel), (types.int64, *arguments), {})
        compiled = kernel.overloads[called.args]

        def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
            context.add_linking_libs([compiled.library])
            # What the threads share: the next task, how many there are, and the arguments.
            shared = cgutils.make_anonymous_struct(builder, [_LONG(0), values[1], values[2]])
            body = ir.Function(builder.module, _BODY, builder.module.get_unique_name("tasks"))
            body.linkage = "internal"
            _take_tasks(context, body, shared.type, compiled.fndesc, called)

            pointer = builder.bitcast(cgutils.alloca_once_value(builder, shared), _POINTER)
            address, size = cgutils.unpack_tuple(builder, values[0])
            several = (builder.icmp_signed(">", number, _LONG(1)) for number in (size, values[1]))
            with builder.if_else(builder.and_(*several)) as (together, alone):
                with together:
                    start = builder.inttoptr(address, _GOMP_PARALLEL.as_pointer())
                    builder.call(start, [body, pointer, builder.trunc(size, _INT), _INT(0)])
                with alone:
                    builder.call(body, [pointer])

        return types.void(team, types.int64, arguments), code

    return intrinsic(run)


def _take_tasks(context: Any, body: ir.Function, shared: ir.Type, kernel: Any, signature: Any) -> None:
    entry, take, work, done = (body.append_basic_block(name) for name in ("entry", "take", "work", "done"))
    builder: Any = ir.IRBuilder(entry)
    pointer = builder.bitcast(body.args[0], shared.as_pointer())
    counter, count, arguments = (cgutils.gep_inbounds(builder, pointer, 0, field) for field in range(3))
    count, arguments = builder.load(count), cgutils.unpack_tuple(builder, builder.load(arguments))
    builder.branch(take)
    builder.position_at_end(take)
    task = builder.atomic_rmw("add", counter, _LONG(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", task, count), work, done)
    builder.position_at_end(work)
    context.call_internal_no_propagate(builder, kernel, signature, [task, *arguments])
    builder.branch(take)
    builder.position_at_end(done)
    builder.ret_void()
