"""Sums without rounding, so that neither the order of the rows nor an outlier can change them.

A value is cut into limbs of 40 bits on one grid that spans float64, and limbs are added as integers.
Only the limbs that the data reaches are stored: two or three for most data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kmeans_spark.core import simd
from kmeans_spark.core.arrays import Dense, Floats, Ints, Labels, for_kernel, index
from kmeans_spark.core.compiled import inlined, kernel
from kmeans_spark.core.simd import AHEAD, OCTET

_BITS = 40
_OFFSET = -20  # limb i counts units of 2^(40i − 20), which puts everyday numbers in few limbs
_LOWEST = -26
_LIMB = 1 << _BITS
_ROOM = 1 << 62
_MOST_TERMS = 1 << 21
_FEW_CELLS = 1 << 12
_NO_WEIGHTS, _NO_PICKS = np.empty(0), np.empty(0, np.int64)

Extent: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class ExactSums:
    """A row of sums for each of some groups. Groups that are not listed sum to zero."""

    groups: Ints  # ascending
    limbs: Ints  # (groups, limbs, width)
    lowest: int  # the place of the first limb on the grid
    bound: int  # no limb is larger

    def __add__(self, other: "ExactSums") -> "ExactSums":
        return total([self, other])

    def between(self, first: int, end: int) -> "ExactSums":
        kept = slice(*np.searchsorted(self.groups, [first, end]))
        return replace(self, groups=self.groups[kept], limbs=self.limbs[kept])

    def by_cell(self) -> "ExactSums":
        """The same sums with a width of 1, column j of group g becoming group g · width + j."""
        count, depth, width = self.limbs.shape
        groups = (self.groups[:, None] * width + np.arange(width)).ravel()
        limbs = np.ascontiguousarray(self.limbs.transpose(0, 2, 1)).reshape(count * width, depth, 1)
        return replace(self, groups=groups, limbs=limbs)

    def rounded(self, group_count: int) -> Floats:
        """(group_count, width)"""
        return self.divided(group_count, np.tile([1.0, 0.0], (group_count, 1)))

    def as_divisors(self, group_count: int) -> Floats:
        """(group_count, 2): sums of width 1, each as a float and what rounding took from it."""
        pairs = np.zeros((group_count, 2))
        _to_pairs(self.groups, self.limbs, self._units(), pairs)
        return pairs

    def divided(self, group_count: int, divisors: Floats) -> Floats:
        """Quotients so close that the mean of equal values is that value. Runs of groups share a divisor."""
        quotients = np.zeros((group_count, self.limbs.shape[2]))
        _divide(self.groups, self.limbs, self._units(), divisors, quotients)
        return quotients

    def _units(self) -> Floats:
        return _units(self.lowest, self.limbs.shape[1] + 1)

    def _carried(self) -> "ExactSums":
        limbs = np.pad(self.limbs, ((0, 0), (0, 1), (0, 0)))
        for depth in range(limbs.shape[1] - 1):
            carry = (limbs[:, depth] + _LIMB // 2) >> _BITS
            limbs[:, depth] -= carry << _BITS
            limbs[:, depth + 1] += carry
        return replace(self, limbs=limbs, bound=_LIMB)._trimmed()

    def _trimmed(self) -> "ExactSums":
        first, end = 0, self.limbs.shape[1]
        while end > 1 and not self.limbs[:, end - 1].any():
            end -= 1
        while first < end - 1 and not self.limbs[:, first].any():
            first += 1
        return replace(self, limbs=np.ascontiguousarray(self.limbs[:, first:end]), lowest=self.lowest + first)


def total(terms: Sequence[ExactSums]) -> ExactSums:
    terms = [term for term in terms if len(term.groups)] or terms[:1]
    if len(terms) == 1:
        return terms[0]
    if sum(term.bound for term in terms) > _ROOM:
        terms = [term._carried() for term in terms]
    groups = np.sort(np.concatenate([term.groups for term in terms]), kind="stable")
    groups = groups[np.append(True, groups[1:] != groups[:-1])]
    lowest = min(term.lowest for term in terms)
    depth = max(term.lowest + term.limbs.shape[1] for term in terms) - lowest
    limbs = np.zeros((len(groups), depth, terms[0].limbs.shape[2]), np.int64)
    for term in terms:
        _add_into(groups, limbs, term.groups, term.limbs, term.lowest - lowest)
    return ExactSums(groups, limbs, lowest, sum(term.bound for term in terms))


def of_counts(counts: Ints) -> ExactSums:
    """counts[g], of at most a few million, as the sum of group g."""
    limbs = (counts << -_OFFSET).reshape(-1, 1, 1)
    return ExactSums(np.arange(len(counts)), limbs, 0, int(np.abs(limbs).max()))


def extent(values: Dense) -> Extent:
    """The least and the greatest magnitude that is not zero."""
    return _extent(for_kernel(values).reshape(-1))


def sum_by_group(
    values: Dense,
    groups: Ints | Labels,
    weights: Floats | None = None,
    *,
    picks: Ints | None = None,
    out_of: Labels | None = None,
    within: Extent | None = None,
) -> ExactSums:
    """Add weights[i] · values[picks[i]] to group groups[i], and take it out of group out_of[i].

    `values` is (n, width) and finite. `within` is its extent, if that is known.
    """
    values, count = for_kernel(values), len(groups)
    smallest, largest = within or extent(values)
    digits = np.finfo(values.dtype).nmant + 1
    if weights is not None and (heft := extent(weights)) != (1, 1):
        smallest, largest, digits = max(smallest * heft[0], 5e-324), largest * heft[1], digits + 54
    lowest = max(_limb_of(math.frexp(smallest)[1] - digits), _LOWEST) if largest else 0
    depth = max(_limb_of(math.frexp(largest)[1] + 1) - lowest + 1, 1)
    # Adding 1.5 · 2^52 units rounds a value to whole units, and leaves their number in the low bits.
    rounders = _units(lowest, depth) * (1.5 * 2.0**52)
    listed, slots = _compact(groups if out_of is None else np.append(groups, out_of), values.shape[1])
    picks, weights = (_NO_PICKS if picks is None else picks, _NO_WEIGHTS if weights is None else for_kernel(weights))
    terms = []
    for first in range(0, max(count, 1), _MOST_TERMS):
        limbs, end = (np.zeros((len(listed), depth, values.shape[1]), np.int64), min(first + _MOST_TERMS, count))
        _accumulate(values, picks, weights, slots[:count], slots[count:], first, end, rounders, limbs)
        terms.append(ExactSums(listed, limbs, lowest, (end - first) * _LIMB)._trimmed())
    return total(terms)


def _limb_of(exponent: int) -> int:
    return (exponent - _OFFSET) // _BITS


def _units(lowest: int, count: int) -> Floats:
    return np.ldexp(1.0, np.arange(lowest, lowest + count) * _BITS + _OFFSET)


def _compact(groups: NDArray[Any], width: int) -> tuple[Ints, Labels]:
    """The groups to list, and each entry's place among them. A few unused ones do no harm."""
    end = int(groups.max(initial=-1)) + 1
    if end * width <= _FEW_CELLS:
        return np.arange(end), for_kernel(groups, np.int32)
    if end > 16 * len(groups):
        listed, slots = np.unique(groups.astype(np.int64), return_inverse=True)
        return listed, slots.astype(np.int32)
    present = np.zeros(end, bool)
    present[groups] = True
    listed = np.flatnonzero(present)
    places = np.empty(end, np.int32)
    places[listed] = np.arange(len(listed))
    return listed, places[groups]


@kernel
def _extent(values: Dense) -> Extent:
    """Comparing bits lets the loop run on vectors."""
    one = np.uint64(1)
    least, most = ~np.uint64(0), np.uint64(0)
    for at in range(len(values)):
        bits = np.float64(abs(values[at])).view(np.uint64)
        least, most = min(least, bits - one), max(most, bits)
    return np.uint64(least + one).view(np.float64), np.uint64(most).view(np.float64)


@inlined
def _cut_into_limbs(rest: Any, zero: Any, rounders: Floats, limbs: Ints, into: int, out_of: int) -> None:
    """`rest` and `zero` are both numbers or both octets. The places are those of the lowest limbs; below 0 is none."""
    for depth in range(len(rounders) - 1, -1, -1):
        rounder = zero + rounders[np.uint64(depth)]
        shifted = rest + rounder
        rest = rest - (shifted - rounder)
        simd.add_bits(limbs, into + depth * limbs.shape[2], shifted, rounder)
        if out_of >= 0:
            simd.add_bits(limbs, out_of + depth * limbs.shape[2], rounder, shifted)


@inlined
def _add_product(value: Any, zero: Any, weight: float, rounders: Floats, limbs: Ints, into: int, out_of: int) -> None:
    product = value * weight
    _cut_into_limbs(product, zero, rounders, limbs, into, out_of)
    if weight != 1:  # what rounding took from the product
        _cut_into_limbs(simd.fused_multiply_add(value, weight, zero - product), zero, rounders, limbs, into, out_of)


@kernel
def _accumulate(
    values: Dense,
    picks: Ints,
    weights: Floats,
    slots: Labels,
    sources: Labels,
    first: int,
    end: int,
    rounders: Floats,
    limbs: Ints,
) -> None:
    width, stride = values.shape[1], limbs.shape[1] * limbs.shape[2]
    for at in range(np.uint64(first), np.uint64(end)):
        row, weight = index(at), weights[at] if len(weights) else 1.0
        if len(picks):
            simd.prefetch(values, picks[np.uint64(min(row + AHEAD, end - 1))] * width)
            row = picks[at]
        into, out_of = slots[at] * stride, sources[at] * stride if len(sources) else -1 - width
        for column in range(0, width - OCTET + 1, OCTET):
            octet = simd.load_octet(values, row * width + column)
            _add_product(octet, simd.octet(0), weight, rounders, limbs, into + column, out_of + column)
        for column in range(width & -OCTET, width):
            value = np.float64(values[np.uint64(row), np.uint64(column)])
            _add_product(value, 0.0, weight, rounders, limbs, into + column, out_of + column)


@kernel
def _add_into(groups: Ints, limbs: Ints, term_groups: Ints, term_limbs: Ints, offset: int) -> None:
    slot = 0
    for at in range(len(term_groups)):
        while groups[slot] != term_groups[at]:
            slot += 1
        for depth in range(term_limbs.shape[1]):
            for column in range(term_limbs.shape[2]):
                limbs[slot, depth + offset, column] += term_limbs[at, depth, column]


@inlined
def _to_pair(limbs: Ints, slot: int, column: int, units: Floats) -> tuple[float, float]:
    """Carrying first gives each sum one form, however it was added up."""
    high = low = 0.0
    carry = 0
    for depth in range(len(units)):
        limb = carry + (limbs[slot, depth, column] if depth < limbs.shape[1] else 0)
        carry = (limb + _LIMB // 2) >> _BITS
        term = (limb - (carry << _BITS)) * units[depth]
        rounded = term + high
        low += high - (rounded - term)
        high = rounded
    return high + low, low - ((high + low) - high)


@kernel
def _to_pairs(groups: Ints, limbs: Ints, units: Floats, pairs: Floats) -> None:
    for slot in range(len(groups)):
        pairs[groups[slot], 0], pairs[groups[slot], 1] = _to_pair(limbs, slot, index(0), units)


@kernel
def _divide(groups: Ints, limbs: Ints, units: Floats, divisors: Floats, quotients: Floats) -> None:
    sharing = len(quotients) // len(divisors)
    for slot in range(len(groups)):
        divisor, divisor_low = divisors[groups[slot] // sharing, 0], divisors[groups[slot] // sharing, 1]
        for column in range(limbs.shape[2] if divisor else 0):
            high, low = _to_pair(limbs, slot, column, units)
            rough = high / divisor
            remainder = simd.fused_multiply_add(-rough, divisor, high) + (low - rough * divisor_low)
            quotients[groups[slot], column] = rough + remainder / divisor
