"""Factorisations are unique only up to signs, phases, an order, or the basis of a repeated value's space."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor
from torch.fx import Node

from lowering_tests.graph.program import call_target
from lowering_tests.graph.schema import op_name, shortest_call
from lowering_tests.graph.validity import Arguments
from lowering_tests.oracle.choices import Choice
from lowering_tests.oracle.rounding import rounding_unit, units


class Property(NamedTuple):
    """Its expressions are evaluated here and written into reproducers, so that the two cannot differ."""

    #: How a message says that it fails.
    failure: str
    #: The names of the backend's factors that it reads.
    factors: str
    #: A matrix that is zero but for rounding, and one whose size that rounding is relative to.
    residual: str
    scale: str = "A"
    #: With those before it, it leaves no wrong factor uncaught.
    is_proof: bool = False


def _orthonormal(name: str, matrix: str) -> Property:
    identity = f"torch.eye({matrix}.shape[-1])"
    return Property("its vectors are not orthonormal", name, f"{matrix}.mH @ {matrix} - {identity}", identity)


def _spans(failure: str, factors: str, residual: str, scale: str = "A") -> Property:
    return Property(failure, factors, residual, scale, is_proof=True)


_PRODUCT = "the factors do not multiply back to the matrix"


class Factorisation(Choice):
    #: A name for each result. Those with a leading underscore have one right value, and are compared as usual.
    names: Sequence[str] = ()
    properties: Sequence[Property] = ()
    fewest_draws = 24

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self.words = f"the factors of {op_name(node).removeprefix('aten::')}, which are not unique"
        self._operand = "A" if "A" in call else "self"
        matrix = call[self._operand]
        self._call, self._dtype = dict(call), matrix.dtype
        self.matrix = matrix.to(torch.promote_types(matrix.dtype, torch.float64), copy=True)
        if "UPLO" in call:
            half = self.matrix.tril(-1) if call["UPLO"].upper() == "L" else self.matrix.triu(1)
            self.matrix = half + half.mH + self.matrix.diagonal(0, -2, -1).real.diag_embed()
        wanted = call.get("compute_uv", True) and call.get("compute_v", True)
        self.is_open = wanted and matrix.numel() > 0 and bool(self.matrix.isfinite().all())
        self.is_discrete = not matrix.is_complex()

    def limit(self, dtype: torch.dtype) -> float:
        """The relative residual of a stable algorithm, which grows slowly with the size."""
        return units(dtype) * rounding_unit(dtype) * (8 + math.sqrt(max(self.matrix.shape[-2:])))

    def given(self, eager: Any) -> dict[str, Tensor]:
        """What the properties read besides the backend's factors."""
        return {"A": self.matrix}

    def _of(self, matrix: Tensor) -> Any:
        args, kwargs = shortest_call(self.node.target, self._call | {self._operand: matrix})  # type: ignore[arg-type]
        return call_target(self.node, list(args), kwargs)

    def draw(self, result: Any, number: int, generator: Generator) -> Any:
        """A matrix that differs by a rounding has another basis wherever values repeat or the rank falls short."""
        size = self.matrix.abs().square().mean((-2, -1), keepdim=True).sqrt().clamp(min=torch.finfo(self._dtype).tiny)
        step = max(rounding_unit(self._dtype), 2 * rounding_unit(torch.float64))
        moved = self._varied(self.matrix + step * size * _random_like(self.matrix, generator), generator)
        if torch.is_tensor(result):
            return result.copy_(moved[0])
        return [old.copy_(new) for old, new in zip(result, moved, strict=True)]

    def _varied(self, matrix: Tensor, generator: Generator) -> Sequence[Tensor]:
        raise NotImplementedError

    def aligned(self, result: Any, eager: Any) -> Any:
        """A result in float64 with eager's signs, so that their difference is rounding and nothing else."""
        return result


class _WithSigns(Factorisation):
    """Each column of one factor may be turned by a sign or a phase, which another factor's row then undoes."""

    _columns = 0

    def _turned(self, result: Sequence[Tensor], phases: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def _varied(self, matrix: Tensor, generator: Generator) -> Sequence[Tensor]:
        result = self._of(matrix)
        if not result[self._columns].numel():
            return self._turned(result, _random_like(result[1][..., 0], generator).sgn())
        turned = self._turned(result, _random_like(result[self._columns][..., 0, :], generator).sgn())
        turned[self._columns] = _with_another_complement(turned[self._columns], min(matrix.shape[-2:]), generator)
        return turned

    def aligned(self, result: Any, eager: Any) -> Any:
        if result[self._columns].numel():
            overlap = (result[self._columns].conj() * eager[self._columns]).sum(-2)
        else:
            overlap = (result[1] * eager[1].conj()).sum(-1)
        return self._turned(result, overlap.sgn().where(overlap != 0, 1))


class Svd(_WithSigns):
    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self._gives_v = op_name(node) == "aten::svd"
        name, v = ("V", "V") if self._gives_v else ("Vh", "Vh.mH")
        left, right = "U[..., : S.shape[-1]]", f"{v}[..., : S.shape[-1]]"
        self.names = ("U", "_S", name)
        self.properties = [
            _orthonormal("U", "U"),
            _orthonormal(name, v),
            _spans(_PRODUCT, f"U {name}", f"{left} * S @ {right}.mH - A"),
            _spans("these are not the left singular vectors", "U", f"{left} * S @ {left}.mH - root_of_AAh"),
            _spans("these are not the right singular vectors", name, f"{right} * S @ {right}.mH - root_of_AhA"),
        ]

    def given(self, eager: Any) -> dict[str, Tensor]:
        u, s, vh = torch.linalg.svd(self.matrix, full_matrices=False)
        s = s.unsqueeze(-2)
        return {"A": self.matrix, "S": s, "root_of_AAh": u * s @ u.mH, "root_of_AhA": vh.mH * s @ vh}

    def _turned(self, result: Sequence[Tensor], phases: Tensor) -> list[Tensor]:
        u, s, v = result[0], result[1], result[2] if self._gives_v else result[2].mH
        v = v.clone()
        v[..., : s.shape[-1]] *= phases[..., None, : s.shape[-1]]
        return [u * phases.unsqueeze(-2), s, v if self._gives_v else v.mH.resolve_conj()]

    def _varied(self, matrix: Tensor, generator: Generator) -> Sequence[Tensor]:
        u, s, v = super()._varied(matrix, generator)
        v = _with_another_complement(v if self._gives_v else v.mH, s.shape[-1], generator)
        return u, s, v if self._gives_v else v.mH


class Qr(_WithSigns):
    names = ("Q", "R")
    properties = (
        _orthonormal("Q", "Q"),
        Property("it is not upper triangular", "R", "R.tril(-1)"),
        _spans(_PRODUCT, "Q R", "Q @ R - A"),
        _spans("no triangular factor leads from it to the matrix", "Q", "Q @ (Q.mH @ A).triu() - A"),
        _spans("no orthogonal factor leads from it to the matrix", "R", "R.mH @ R - A.mH @ A", "2 * A.mH @ A"),
    )

    def _turned(self, result: Sequence[Tensor], phases: Tensor) -> list[Tensor]:
        q, r = result
        return [q * phases.unsqueeze(-2) if q.numel() else q, r * phases.conj().unsqueeze(-1)]


class Eigh(_WithSigns):
    names = ("_values", "V")
    properties = (_orthonormal("V", "V"), _spans("these are not the eigenvectors", "V", "V * values @ V.mH - A"))
    _columns = 1

    def given(self, eager: Any) -> dict[str, Tensor]:
        return {"A": self.matrix, "values": torch.linalg.eigvalsh(self.matrix).unsqueeze(-2)}

    def _turned(self, result: Sequence[Tensor], phases: Tensor) -> list[Tensor]:
        return [result[0], result[1] * phases.unsqueeze(-2)]


class Eig(Factorisation):
    """The eigenvalues come in any order. They are put into eager's, and then compared as usual."""

    names = ("values", "V")
    reorders = True
    properties = (
        Property("its vectors do not have length 1", "V", "V.norm(dim=-2, keepdim=True) - 1", "V"),
        Property(
            "its vectors are not independent",
            "V",
            "(torch.linalg.svdvals(V)[..., -1:, None] < independence / 1000).double()",
            "V",
        ),
        Property("these are not the eigenvectors of those values", "V values", "A @ V - V * values.unsqueeze(-2)"),
        _spans("these are not the eigenvectors", "V", "A @ V - V * (V.conj() * (A @ V)).sum(-2, keepdim=True)"),
    )

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self.is_discrete = False

    def given(self, eager: Any) -> dict[str, Tensor]:
        if torch.is_tensor(eager):
            return {}
        # The vectors of a defective matrix are all but parallel, by an amount that rounding decides.
        smallest = torch.linalg.svdvals(eager[1])[..., -1:, None].double()
        return {"A": self.matrix.cdouble(), "independence": smallest.where(smallest > 0.01, 0.0)}

    def _varied(self, matrix: Tensor, generator: Generator) -> Sequence[Tensor]:
        values, vectors = torch.linalg.eig(matrix)
        order = torch.rand(values.shape, generator=generator).argsort()
        vectors = vectors.take_along_dim(order.unsqueeze(-2), -1) * _random_like(values, generator).sgn().unsqueeze(-2)
        return values.gather(-1, order), vectors

    def aligned(self, result: Any, eager: Any) -> Any:
        if torch.is_tensor(result):
            return result.gather(-1, _matching(result, eager))
        order = _matching(result[0], eager[0])
        vectors = result[1].take_along_dim(order.unsqueeze(-2), -1)
        return result[0].gather(-1, order), vectors * (vectors.conj() * eager[1]).sum(-2, keepdim=True).sgn()

    def settled(self, part: int, got: Mapping[int, Tensor], eager: Any) -> Tensor | None:
        return self.aligned(got[0], eager if torch.is_tensor(eager) else eager[0]) if part == 0 else None


class Lu(Factorisation):
    """Any permutation will do, as long as the factors multiply back."""

    def __init__(self, node: Node, call: Arguments) -> None:
        super().__init__(node, call)
        self.is_open, self.is_discrete = self.is_open and call["pivot"], False
        self._is_packed = op_name(node) != "aten::linalg_lu"
        if self._is_packed:
            self.names = ("LU", "pivots", "_info")
            product = "torch.einsum('...ij,...jk,...kl->...il', *torch.lu_unpack(LU, pivots))"
            self.properties = [_spans(_PRODUCT, "LU pivots", f"{product} - A", "A.abs() + LU.triu().abs()")]
        else:
            self.names = ("P", "L", "U")
            self.properties = [
                Property(
                    "it is no permutation", "P", "(P.mH @ P - torch.eye(P.shape[-1])).abs() + (P * P - P).abs()", "P"
                ),
                Property("it is not unit lower triangular", "L", "L.triu() - torch.eye(*L.shape[-2:])", "L"),
                Property("it is not upper triangular", "U", "U.tril(-1)"),
                _spans(_PRODUCT, "P L U", "P @ L @ U - A", "2 * A"),
                _spans(_PRODUCT, "L U", "(L @ U).mH @ (L @ U) - A.mH @ A", "4 * A.mH @ A"),
            ]

    def _varied(self, matrix: Tensor, generator: Generator) -> Sequence[Tensor]:
        """Scaling the rows changes the pivots, and is undone afterwards."""
        scales = 2 ** (4 * torch.rand((*matrix.shape[:-1], 1), generator=generator) - 2).to(matrix.dtype)
        packed, pivots, info = torch.linalg.lu_factor_ex(matrix * scales)
        permutation, lower, upper = torch.lu_unpack(packed, pivots)
        scales, rank = permutation.mT @ scales, min(matrix.shape[-2:])
        lower, upper = lower / scales * scales[..., :rank, :].mT, upper / scales[..., :rank, :]
        if not self._is_packed:
            return permutation, lower, upper
        packed = torch.zeros_like(packed)
        packed[..., :rank, :] = upper
        packed[..., :rank] += lower.tril(-1)
        return (packed, pivots, info)[: len(self.node.target._schema.returns)]  # type: ignore[union-attr]


def _random_like(tensor: Tensor, generator: Generator) -> Tensor:
    return torch.randn(tensor.shape, dtype=tensor.dtype, generator=generator)


def _with_another_complement(columns: Tensor, count: int, generator: Generator) -> Tensor:
    """The columns past `count` are any basis of what the others leave."""
    rest = columns[..., count:]
    if not rest.numel():
        return columns
    basis, triangle = torch.linalg.qr(_random_like(rest.mH @ rest, generator))
    return torch.cat([columns[..., :count], rest @ basis * triangle.diagonal(0, -2, -1).sgn().unsqueeze(-2)], -1)


def _matching(values: Tensor, wanted: Tensor) -> Tensor:
    """The order that brings each row of `values` nearest to that of `wanted`."""
    from scipy.optimize import linear_sum_assignment

    costs = (wanted.unsqueeze(-1) - values.unsqueeze(-2)).abs().double().nan_to_num(1e100, 1e100).square()
    rows = [torch.as_tensor(linear_sum_assignment(each.numpy())[1]) for each in costs.reshape(-1, *costs.shape[-2:])]
    return torch.stack(rows).view(values.shape)


#: By `Facts.choice`.
FACTORISATIONS: dict[str, type[Factorisation]] = {"svd": Svd, "qr": Qr, "eigh": Eigh, "eig": Eig, "lu": Lu}
