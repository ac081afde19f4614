"""Derivatives as plain functions, which ask for what they need by the names of their parameters.

    x                  The argument or result `x`. A tensor is saved for the backward pass.
    x_shape, x_dtype   Those of the tensor `x`, which is not saved. None if `x` is None.
    grad_y             The gradient of the result `y`. One that `backward` leaves out has none.
    needs              For each argument's name, whether it needs a gradient.
    tangent_x          In `jvp`, the tangent of the argument `x`.

`backward` returns a dictionary from arguments' names to their gradients. `jvp` returns the results'
tangents, as the operator returns its results.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from sureops import _C
from sureops._torch.modes import is_eager
from sureops._torch.private import in_forward_mode, lazy_clone
from sureops._torch.schema import Schema, by_name, parameters_of

Rule = Callable[..., Any]


@dataclass(frozen=True)
class Derivatives:
    """`unused` asks for arguments by name, and names the tensors that this call need not save.

    `shared` holds functions that ask by name too. The two rules can ask for their results, by key.
    """

    backward: Rule | None
    jvp: Rule | None = None
    unused: Callable[..., Collection[str]] | None = None
    shared: Mapping[str, Rule] = field(default_factory=dict)


# For an operator that computes a backward pass: differentiating it again is an error.
NO_SECOND_DERIVATIVE = Derivatives(None)


class _Recorder:
    """The methods of an autograd.Function, for one operator."""

    def __init__(self, schema: Schema, derivatives: Derivatives) -> None:
        self.derivatives, self.inputs = derivatives, list(schema.parameters)
        self.unused = derivatives.unused and by_name(derivatives.unused, schema)
        self.backward_names = parameters_of(derivatives.backward)
        self.jvp_names = parameters_of(derivatives.jvp)
        self.grad_names = [f"grad_{result}" for result in schema.results]
        self.tangent_names = [f"tangent_{name}" for name in self.inputs]
        self.results_without_grad = [
            i
            for i, name in enumerate(self.grad_names)
            if derivatives.backward and name not in self.backward_names
        ]
        # Each holds (name, position among the arguments and then the results).
        self.tensors: list[tuple[str, int]] = []
        self.tensor_lists: list[tuple[str, int]] = []
        self.constants: list[tuple[str, int]] = []
        self.attributes: list[tuple[str, int, str]] = []
        kinds = schema.parameters | dict.fromkeys(schema.results, "Tensor")
        positions = {name: i for i, name in enumerate(kinds)}
        asked = ["names", *self.backward_names, *self.jvp_names]
        self.shared = [(key, rule, parameters_of(rule)) for key, rule in derivatives.shared.items()]
        asked += [name for _, _, parameters in self.shared for name in parameters]
        for name in dict.fromkeys(asked):
            owner, _, attribute = name.rpartition("_")
            if kinds.get(name) == "Tensor[]":
                self.tensor_lists.append((name, positions[name]))
            elif name in kinds:
                kept = self.tensors if "Tensor" in kinds[name] else self.constants
                kept.append((name, positions[name]))
            elif owner in kinds and attribute in ("shape", "dtype"):
                self.attributes.append((name, positions[owner], attribute))
            elif name not in ("needs", *self.grad_names, *self.tangent_names, *derivatives.shared):
                raise TypeError(f"a derivative of {schema.name} asks for the unknown {name}")
        self.saved_results = [
            (name, i - len(self.inputs)) for name, i in self.tensors if name in schema.results
        ]

    def setup_context(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        values = (*inputs, *outputs)
        ctx.known = known = {name: values[i] for name, i in self.constants}
        for name, i, attribute in self.attributes:
            known[name] = getattr(values[i], attribute, None)
        unused = self.unused(inputs) if self.unused else ()
        saved = [None if name in unused else values[i] for name, i in self.tensors]
        for name, i in self.tensor_lists:
            known[name] = slice(len(saved), len(saved) + len(values[i]))
            saved += values[i]
        ctx.save_for_backward(*saved)
        if in_forward_mode():
            ctx.save_for_forward(*saved)
        if self.results_without_grad:
            ctx.mark_non_differentiable(*[outputs[i] for i in self.results_without_grad])
            ctx.set_materialize_grads(False)  # Or they would get gradients of zeros.

    def _recall(self, ctx: Any) -> dict[str, Any]:
        saved, known = ctx.saved_tensors, dict(ctx.known)
        for (name, _), tensor in zip(self.tensors, saved, strict=False):
            known[name] = tensor
        for name, _ in self.tensor_lists:
            known[name] = list(saved[known[name]])
        for name, rule, parameters in self.shared:
            known[name] = rule(*map(known.__getitem__, parameters))
        return known

    def copy_saved_results(self, inputs: tuple[Any, ...], output: Any) -> Any:
        """Give the caller copies of the results that are saved, which it may then edit in place."""
        outputs = list(output) if isinstance(output, tuple) else [output]
        unused = self.unused(inputs) if self.unused else ()
        for name, i in self.saved_results:
            if name not in unused and outputs[0].requires_grad:
                is_plain = outputs[i].is_cpu and is_eager(outputs)
                outputs[i] = lazy_clone(outputs[i]) if is_plain else outputs[i].clone()
        return tuple(outputs) if isinstance(output, tuple) else outputs[0]

    def backward(self, ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if is_dynamo_compiling():  # Compiled autograd cannot trace the extension.
            return self._gradients(ctx, grads)
        before = _C.set_checked(True)  # The forward pass has checked, so a GPU need not wait.
        try:
            return self._gradients(ctx, grads)
        finally:
            _C.set_checked(before)

    def _gradients(self, ctx: Any, grads: tuple[Tensor | None, ...]) -> tuple[Tensor | None, ...]:
        if self.derivatives.backward is None:
            raise RuntimeError(f"{ctx.known['names'].split()[0]} has no second derivative")
        if self.results_without_grad and all(grad is None for grad in grads):
            return (None,) * len(self.inputs)
        known = self._recall(ctx)
        known.update(zip(self.grad_names, grads, strict=True))
        if "needs" in self.backward_names:
            known["needs"] = dict(zip(self.inputs, ctx.needs_input_grad, strict=True))
        gradients = self.derivatives.backward(*map(known.__getitem__, self.backward_names))
        return tuple(map(gradients.get, self.inputs))

    def jvp(self, ctx: Any, *tangents: Any) -> Any:
        if self.derivatives.jvp is None:
            operator = ctx.known["names"].split()[0]
            raise NotImplementedError(f"{operator} has no forward-mode derivative")
        known = self._recall(ctx)
        known.update(zip(self.tangent_names, tangents, strict=True))
        result = self.derivatives.jvp(*[known[name] for name in self.jvp_names])
        if isinstance(result, tuple) and not self.results_without_grad:
            # A result that was left out is a tensor without elements, and so is its tangent.
            like = next(tangent for tangent in tangents if tangent is not None)
            return tuple(like.new_empty(0) if part is None else part for part in result)
        return result


class _Numbers(list[Any]):
    """torch.func takes a plain list apart, and then expects a tangent for each of its items."""


def _with_lists_as_leaves(apply: Rule, *inputs: Any) -> Any:
    def wrap(value: Any) -> Any:
        is_list = isinstance(value, (list, tuple))
        return _Numbers(value) if is_list and not any(map(torch.is_tensor, value)) else value

    return apply(*map(wrap, inputs))


def recording(schema: Schema, derivatives: Derivatives) -> Callable[..., Rule]:
    """Return a decorator that makes a function with this schema differentiable."""
    recorder = _Recorder(schema, derivatives)

    def differentiable(forward: Rule, *, for_func: bool = False, in_place: bool = False) -> Rule:
        def forward_and_setup(ctx: Any, *inputs: Any) -> Any:
            output = forward(*inputs)
            if in_place:
                ctx.mark_dirty(output)
            recorder.setup_context(ctx, inputs, output)
            return output

        methods: dict[str, Rule] = {"backward": recorder.backward, "jvp": recorder.jvp}
        if for_func:  # The form that torch.func needs is the slower one.
            methods |= {"forward": forward, "setup_context": recorder.setup_context}
        else:
            methods["forward"] = forward_and_setup
        members = {name: staticmethod(method) for name, method in methods.items()}
        function: Any = type(
            schema.name.title().replace("_", ""),
            (torch.autograd.Function,),
            {**members, "generate_vmap_rule": for_func},
        )
        apply: Rule = function.apply
        if for_func:
            apply = functools.partial(_with_lists_as_leaves, apply)
        if recorder.saved_results:
            return lambda *inputs: recorder.copy_saved_results(inputs, apply(*inputs))
        return apply

    return differentiable
