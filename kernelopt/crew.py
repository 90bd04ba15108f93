"""Sharing a compiled loop among threads without the GIL.

Handing a task to a sleeping thread costs about 0.2 ms, which is as long as most loops of a small solve. So helpers
watch a board for a moment after their last work, and take parts of a loop from it within a microsecond. The caller
takes parts too, and never waits for a helper to arrive. numba's own threads survive neither a fork nor two callers.

A function that can be shared takes a `Team` first, returns at once if `handed_out(team)`, and otherwise does its
`portion` of the work.
"""

import sys
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import callconv, cgutils
from numba.extending import intrinsic

from . import parallel
from .compiled import compiled, inlined, standing_for

type Team = tuple[int, int, int]  # which part to do, of how many, and the board's address or 0

ALONE: Any = tuple(np.array([0, 1, 0]))  # numba would compile a function once more for Python's own integers
_EVERY_PART = -1
_CALLS, _CALLERS, _JOB, _ARGUMENTS, _LEFT, _DONE, _FAILED = range(0, 56, 8)  # places on the board, in bytes
_LOOKS, _PATIENCE = 256, 1_000_000  # at the board: between offers of the core to other threads, and before sleeping
_WORTH_SHARING, _WORTH_MORE = 2e4, 3e6  # nanoseconds of work: for two parts, and for each two more
_WORD = ir.IntType(64)
_JOB_TYPE = ir.FunctionType(_WORD, [_WORD, _WORD])

_give_way = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32())


def team_for(nanoseconds: float, most: int = 16) -> Team:
    """For so much work. The number of parts never depends on that of the threads, so no sum over them does."""
    if nanoseconds < _WORTH_SHARING or parallel.in_task() or numba.config.DISABLE_JIT:
        return ALONE
    parts = min(2 + 2 * int(nanoseconds / _WORTH_MORE), most)
    return _EVERY_PART, parts, parallel.board(_watch, parts)


@inlined
def portion(team: Team, count: int) -> tuple[int, int]:
    """Where this part of range(count) starts and stops."""
    return count * team[0] // team[1], count * (team[0] + 1) // team[1]


@standing_for(lambda team: False)
def handed_out(typing: Any, team: Any) -> Any:
    """If the team is to do every part, call the enclosing function for each, with the same arguments otherwise.

    Only an allocation in that function may fail.
    """
    offer = numba.typeof(_offer)
    offering = typing.resolve_function_type(offer, (types.int64,) * 4, {})

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function, (part, parts, board) = builder.function, cgutils.unpack_tuple(builder, values[0])
        with builder.if_then(whole := builder.icmp_signed("==", part, _WORD(_EVERY_PART))):
            # numba passes where to put a result and an exception, and then the arguments' fields one by one.
            assert function.args[2].name == "arg.team.0"
            saved = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, function.args[3:]))
            job = ir.Function(builder.module, _JOB_TYPE, f"{function.name}.part")
            job.linkage, inside = "internal", ir.IRBuilder(job.append_basic_block())
            fields = inside.load(inside.inttoptr(job.args[0], saved.type))
            outcomes = [inside.alloca(place.type.pointee) for place in function.args[:2]]
            rest = cgutils.unpack_tuple(inside, fields, len(function.args) - 3)
            code = inside.call(function, [*outcomes, job.args[1], *rest])
            inside.ret(inside.zext(inside.icmp_signed(">=", code, callconv.RETCODE_USEREXC), _WORD))
            places = [builder.ptrtoint(place, _WORD) for place in (job, saved)]
            context.get_function(offer, offering)(builder, [board, *places, parts])
        return whole

    return types.boolean(team), build


@intrinsic
def _do(_: Any, job: Any, arguments: Any, part: Any) -> Any:
    """Call the job at this address. 1 if it failed."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], _JOB_TYPE.as_pointer()), values[1:])

    return types.int64(*[types.int64] * 3), build


@intrinsic
def _read(_: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(builder.inttoptr(values[0], _WORD.as_pointer()), "acquire", 8)

    return types.int64(types.int64), build


def _atomic(operation: str) -> Any:
    """It changes the number at an address in one step, and returns what that was."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw(operation, builder.inttoptr(values[0], _WORD.as_pointer()), values[1], "acq_rel")

    return intrinsic(lambda _, address, value: (types.int64(types.int64, types.int64), build))


_add, _write = _atomic("add"), _atomic("xchg")


@inlined
def _take_part(board: int) -> None:
    part = _add(board + _LEFT, -1) - 1
    if part >= 0:  # the job then stays on the board until this part is done
        _add(board + _FAILED, _do(_read(board + _JOB), _read(board + _ARGUMENTS), part))
        _add(board + _DONE, 1)


@compiled
def _watch(board: int, calls: int) -> None:
    """Take parts until none has come for a few milliseconds, or Python has made more `calls` for helpers."""
    looks = 0
    while looks < _PATIENCE and _read(board + _CALLS) == calls:
        looks += 1
        if _read(board + _LEFT) > 0:
            _take_part(board)
            looks = 0
        elif looks % _LOOKS == 0:
            _give_way()


@compiled
def _offer(board: int, job: int, arguments: int, parts: int) -> None:
    """Do every part of the job: with the helpers, unless there is no board or another caller has it."""
    failed, looks = 0, 0
    if board and _add(board + _CALLERS, 1) == 0:
        _write(board + _JOB, job)
        _write(board + _ARGUMENTS, arguments)
        _write(board + _LEFT, parts)
        while _read(board + _DONE) < parts:
            looks += 1
            if _read(board + _LEFT) > 0:
                _take_part(board)
            elif looks % (64 * _LOOKS) == 0:
                _give_way()
        _write(board + _DONE, 0)
        failed = _write(board + _FAILED, 0)
    else:
        for part in range(parts):
            failed += _do(job, arguments, part)
    if board:
        _add(board + _CALLERS, -1)
    if failed:
        raise MemoryError
