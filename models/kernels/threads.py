"""Runs a kernel on torch's own threads.

torch's idle OpenMP threads spin for a while after each operation. A second pool, such as numba's,
has to fight them for the cores, and is then no faster than one thread.
"""

import ctypes
from typing import Any, NamedTuple

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pitchmamba.models.jit import intrinsic

# 0 where torch is built on another OpenMP runtime; kernels then use one thread.
_GOMP_PARALLEL = ctypes.cast(
    getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p
).value
# Below this many elements for each thread, waking it costs more than it saves.
_GRAIN = 20_000


class Team(NamedTuple):
    parts: int
    threads: int
    launcher: int


def team_for(elements: int) -> Team:
    threads = torch.get_num_threads() if _GOMP_PARALLEL else 1
    return Team(max(1, min(threads, elements // _GRAIN)), threads, _GOMP_PARALLEL or 0)


@intrinsic
def spread(typing: Any, kernel: Any, team: Any, count: Any, args: Any) -> Any:
    """In compiled code, call ``kernel(part, first, stop, *args)`` for each share of ``count`` items.

    The shares are fixed, so sums do not depend on which thread takes which.
    """
    call = kernel.get_call_type(typing, (types.intp,) * 3 + tuple(args), {})

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts, threads, launcher = cgutils.unpack_tuple(builder, values[1])
        word, task = parts.type, ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        job = cgutils.make_anonymous_struct(builder, [word(0), parts, values[2], values[3]])
        shared = builder.bitcast(cgutils.alloca_once_value(builder, job), cgutils.voidptr_t)

        # Each thread takes the next part until none is left.
        worker = ir.Function(builder.module, task, builder.module.get_unique_name("worker"))
        worker.linkage = "internal"
        work = ir.IRBuilder(worker.append_basic_block())
        take, run, done = (worker.append_basic_block() for _ in range(3))
        fields = work.bitcast(worker.args[0], job.type.as_pointer())
        counter = cgutils.gep_inbounds(work, fields, 0, 0)
        _, total, items, arguments = cgutils.unpack_tuple(work, work.load(fields), 4)
        work.branch(take)
        work.position_at_end(take)
        part = work.atomic_rmw("add", counter, word(1), "monotonic")
        work.cbranch(work.icmp_signed("<", part, total), run, done)
        work.position_at_end(run)
        ends = [work.sdiv(work.mul(items, p), total) for p in (part, work.add(part, word(1)))]
        compiled = kernel.dispatcher.overloads[call.args]
        context.add_linking_libs([compiled.library])
        inputs = [part, *ends, *cgutils.unpack_tuple(work, arguments, len(args))]
        context.call_internal_no_propagate(work, compiled.fndesc, call, inputs)
        work.branch(take)
        work.position_at_end(done)
        work.ret_void()

        int32 = ir.IntType(32)
        launch = ir.FunctionType(ir.VoidType(), [worker.type, cgutils.voidptr_t, int32, int32])
        with builder.if_else(builder.icmp_signed(">", parts, word(1))) as (many, one):
            with many:
                start = builder.inttoptr(launcher, launch.as_pointer())
                builder.call(start, [worker, shared, builder.trunc(threads, int32), int32(0)])
            with one:
                builder.call(worker, [shared])

    return types.void(kernel, team, types.intp, args), lower
