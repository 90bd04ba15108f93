"""A numba pipeline that compiles loops over arrays in less time.

numba unpacks a whole array wherever it reads an entry or counts a reference, and calls a function for each `min`.
That is most of the code that it hands to LLVM. The shortcuts here mean the same, except that no index may be negative.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.cpython.builtins import do_minmax

_BEATS = {min: operator.lt, max: operator.gt}


def field(context: Any, builder: Any, kind: Any, array: Any, name: str) -> Any:
    """One of an array's "data", "shape", "strides" and "meminfo"."""
    return context.data_model_manager[kind].get(builder, array, name)


class _Shortcuts(Lower):
    def _field(self, array: Any, name: str) -> Any:
        return field(self.context, self.builder, self.typeof(array.name), self.loadvar(array.name), name)

    def _address(self, array: Any, index: Any) -> Any:
        """None unless this is one entry of an array."""
        kind, key, builder = self.typeof(array.name), self.typeof(index.name), self.builder
        keys = key.types if isinstance(key, types.BaseTuple) else (key,)
        if getattr(kind, "ndim", 0) != len(keys) or not all(isinstance(one, types.Integer) for one in keys):
            return None
        address, place = self._field(array, "data"), self.loadvar(index.name)
        for axis, one in enumerate(keys):
            steps = place if one is key else builder.extract_value(place, axis)
            steps = self.context.cast(builder, steps, one, types.intp)
            if kind.layout == "C" and axis == kind.ndim - 1:
                return builder.gep(address, [steps])
            distance = builder.mul(steps, builder.extract_value(self._field(array, "strides"), axis))
            address = builder.bitcast(
                builder.gep(builder.bitcast(address, cgutils.voidptr_t), [distance]), address.type
            )
        return address

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if (address := self._address(array, index)) is None:
            return super().lower_getitem(result, expression, array, index, signature)
        entry = self.typeof(array.name).dtype
        return self.context.cast(self.builder, self.context.unpack_value(self.builder, entry, address), entry, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> None:
        if (address := self._address(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        entry = self.typeof(array.name).dtype
        stored = self.context.cast(self.builder, self.loadvar(value.name), self.typeof(value.name), entry)
        return self.context.pack_value(self.builder, entry, stored, address)

    def lower_call(self, result: Any, call: Any) -> Any:
        called, kinds = (
            getattr(self.typeof(call.func.name), "typing_key", None),
            [self.typeof(a.name) for a in call.args],
        )
        if called is len and isinstance(kinds[0], types.Array):
            value = self.builder.extract_value(self._field(call.args[0], "shape"), 0)
        elif called in _BEATS and len(kinds) > 1:
            value = do_minmax(
                self.context, self.builder, kinds, [self.loadvar(a.name) for a in call.args], _BEATS[called]
            )
        else:
            return super().lower_call(result, call)
        return self.context.cast(self.builder, value, self.fndesc.calltypes[call].return_type, result)

    def incref(self, kind: Any, value: Any) -> None:
        for counted in self._counted(kind, value):
            super().incref(*counted)

    def decref(self, kind: Any, value: Any) -> None:
        for counted in self._counted(kind, value):
            super().decref(*counted)

    def _counted(self, kind: Any, value: Any) -> list[tuple[Any, Any]]:
        if isinstance(kind, types.Array):
            return [(types.MemInfoPointer(kind.dtype), field(self.context, self.builder, kind, value, "meminfo"))]
        return [(kind, value)] * self.context.data_model_manager[kind].contains_nrt_meminfo()


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name, lowering_class = "kernelopt_lowering", _Shortcuts


class Pipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = DefaultPassBuilder.define_nopython_pipeline(self.state)
        idle = InlineClosureLikes, NopythonRewrites  # there are no closures, and no expressions on whole arrays
        steps = [(step, name) for step, name in manager.passes if step not in idle]
        manager.passes = [(_Lowering if step is NativeLowering else step, name) for step, name in steps]
        manager.finalize()
        return [manager]
