"""Runs a kernel on torch's own threads.

torch's idle OpenMP threads spin for a while after each operation. A second pool, such as numba's,
has to fight them for the cores, and is then no faster than one thread.
"""

import ctypes
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numba.extending
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

#: A function that emits LLVM itself. Callers leave out its first argument, which a checker cannot follow.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic
_GOMP_PARALLEL = ctypes.cast(
    getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p
).value
if not _GOMP_PARALLEL:
    logging.getLogger(__name__).warning(
        "This torch does not lend its threads, so pitchmamba's kernels run on one. "
        "With many cores, PITCHMAMBA_PLAIN=1 may be faster."
    )
# Below this many elements for each thread, waking it costs more than it saves.
_GRAIN = 20_000
_FAILED = "A kernel failed. PITCHMAMBA_PLAIN=1 does without it."


class Crew(NamedTuple):
    parts: int
    threads: int
    launcher: int


def crew_for(elements: int) -> Crew:
    threads = torch.get_num_threads() if _GOMP_PARALLEL else 1
    return Crew(max(1, min(threads, elements // _GRAIN)), threads, _GOMP_PARALLEL or 0)


@intrinsic
def spread(typing: Any, kernel: Any, crew: Any, count: Any, args: Any) -> Any:
    """In compiled code, call ``kernel(part, first, stop, *args)`` for each share of ``count`` items.

    The shares are fixed, so sums do not depend on which thread takes which. An error in any of
    them is raised once all have stopped.
    """
    call = kernel.get_call_type(typing, (types.intp,) * 3 + tuple(args), {})

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts, threads, launcher = cgutils.unpack_tuple(builder, values[1])
        word, task = parts.type, ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        job = cgutils.make_anonymous_struct(
            builder, [word(0), word(0), parts, values[2], values[3]]
        )
        room = cgutils.alloca_once_value(builder, job)
        shared = builder.bitcast(room, cgutils.voidptr_t)

        # Each thread takes the next part until none is left.
        worker = ir.Function(builder.module, task, builder.module.get_unique_name("worker"))
        worker.linkage = "internal"
        work = ir.IRBuilder(worker.append_basic_block())
        take, run, done = (worker.append_basic_block() for _ in range(3))
        fields = work.bitcast(worker.args[0], job.type.as_pointer())
        counter, errors = (cgutils.gep_inbounds(work, fields, 0, i) for i in (0, 1))
        *_, total, items, arguments = cgutils.unpack_tuple(work, work.load(fields), 5)
        work.branch(take)
        work.position_at_end(take)
        part = work.atomic_rmw("add", counter, word(1), "monotonic")
        work.cbranch(work.icmp_signed("<", part, total), run, done)
        work.position_at_end(run)
        ends = [work.sdiv(work.mul(items, p), total) for p in (part, work.add(part, word(1)))]
        compiled = kernel.dispatcher.overloads[call.args]
        context.add_linking_libs([compiled.library])
        inputs = [part, *ends, *cgutils.unpack_tuple(work, arguments, len(args))]
        status, _ = context.call_internal_no_propagate(work, compiled.fndesc, call, inputs)
        work.atomic_rmw("add", errors, work.zext(status.is_error, word), "monotonic")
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
        failures = builder.load(cgutils.gep_inbounds(builder, room, 0, 1))
        with builder.if_then(builder.icmp_signed(">", failures, word(0))):
            context.call_conv.return_user_exc(builder, RuntimeError, (_FAILED,))

    return types.void(kernel, crew, types.intp, args), lower
