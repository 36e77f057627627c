"""The lamina: the change between two frames that shake, turning and lighting do not explain."""

from dataclasses import dataclass, replace

from lobula.graph import Signal, Trace
from lobula.models.radial_lgmd.retina import BITS, CELL_COUNT, CELLS, Retina, mix

_MOST_SHIFT = 4  # cells a frame: a fifth of the view
_SHIFT_BITS = 8
_FITS = 3
_FIRST_TOLERANCE = 24  # grey levels of mismatch at which a cell's vote is halved, before anything is known


@dataclass(frozen=True)
class SelfMotion:
    """What the whole view did since the last frame. Shifts are in cells."""

    right: Signal
    down: Signal
    gain: Signal  # less one, about mid-grey
    lift: Signal


@dataclass(frozen=True)
class Change:
    """Grey levels an element across and down, and a frame in time; and the grey level less mid-grey."""

    x: Signal
    y: Signal
    t: Signal
    shade: Signal


def compare(picture: Signal, motion: SelfMotion, per_cell: int) -> Change:
    """Each frame moves half way to the other. Then both are blurred alike, and the blur is no change."""
    right, down = ((shift * (per_cell / 2)).fix(6) for shift in (motion.right, motion.down))
    now, before = _shifted(picture, down, right), _shifted(picture.delay(), -down, -right)
    shade = ((now + before) / 2 - 128).fix(BITS)
    x = ((shade.offset(0, 1) - shade.offset(0, -1)) / 2).fix(BITS + 1)
    y = ((shade.offset(1, 0) - shade.offset(-1, 0)) / 2).fix(BITS + 1)
    t = (now - before - motion.lift - motion.gain * shade).fix(BITS).clip(-255, 255)
    return Change(x, y, t, shade)


def _shifted(picture: Signal, down: Signal, right: Signal) -> Signal:
    row, column = down.floor(), right.floor()
    below, beside = (down - row).assume(0, 1), (right - column).assume(0, 1)
    upper, lower = (
        mix(picture.offset(y, column), picture.offset(y, column + 1), beside) for y in (row, row + 1)
    )
    return mix(upper, lower, below).fix(BITS + 1)


def in_view(trace: Trace, motion: SelfMotion) -> Signal:
    """1 for the cells that both frames saw, falling to 0 for those that the shift brought in."""
    shares = []
    for index, extent, shift in zip(trace.iota(CELLS), CELLS, (motion.down, motion.right), strict=True):
        shares.append(index.min(extent.extra - 1 - index) + (1 - abs(shift)).fix(4))
    return shares[0].min(shares[1]).clip(0, 1)


def solve(xx: Signal, xy: Signal, yy: Signal, xt: Signal, yt: Signal, bits: int) -> tuple[Signal, Signal]:
    """The least-squares pair from its normal equations' sums, which are scalars of any size."""
    scale = xx + yy
    a, b, c, p, q = (term.divide(scale, 14).clip(-256, 256) for term in (xx, xy, yy, xt, yt))
    a, c = a + 2.0**-7, c + 2.0**-7  # along a lone edge or stripes nothing can be told, so nothing moves
    determinant = (a * c - b * b).max(2.0**-7)
    return (c * p - b * q).divide(determinant, bits), (a * q - b * p).divide(determinant, bits)


def moved(motion: SelfMotion, right: Signal, down: Signal) -> SelfMotion:
    right, down = (
        (old + step).clip(-_MOST_SHIFT, _MOST_SHIFT)
        for old, step in ((motion.right, right), (motion.down, down))
    )
    return replace(motion, right=right.fix(_SHIFT_BITS), down=down.fix(_SHIFT_BITS))


def self_motion(trace: Trace, retina: Retina, shifts: bool, lighting: bool) -> tuple[SelfMotion, Change]:
    """Fits shift and lighting to the coarse pictures, and gives the change that is left in them.

    Each fit listens less to the cells that the last could not explain, so an object does not drag the view.
    """
    zero = trace.constant(0)
    motion, tolerance = SelfMotion(zero, zero, zero, zero), trace.constant(_FIRST_TOLERANCE)
    for _ in range(_FITS):
        change = compare(retina.coarse, motion, 1)
        x, y, t = change.x, change.y, change.t
        doubt = (tolerance * tolerance).fix(4)
        misfit = (t * t + (x * x + y * y) / 16).fix(4)
        vote = (doubt.divide(doubt + misfit, 8).assume(0, 1) * in_view(trace, motion)).fix(8)
        votes = vote.sum() + 2.0**-4
        if shifts:
            vx, vy = (vote * x).fix(4), (vote * y).fix(4)
            floor = votes * (retina.noise * retina.noise / 256 + 2.0**-5).fix(8)
            sums = (
                (vx * x).sum() + floor,
                (vx * y).sum(),
                (vy * y).sum() + floor,
                (vx * t).sum(),
                (vy * t).sum(),
            )
            right, down = (-step.clip(-2, 2) for step in solve(*sums, _SHIFT_BITS))
            motion = moved(motion, right, down)
            change = replace(change, t=change.t + x * right + y * down)
        if lighting:
            shade = (change.shade / 64).fix(6)
            vs = (vote * shade).fix(10)
            sums = (vs * shade).sum(), vs.sum(), votes, (vs * t).sum(), (vote * t).sum()
            slope, lift = (step.clip(-128, 128) for step in solve(*sums, 6))
            gain = (motion.gain + slope / 64).fix(10).clip(-1.5, 1.5)
            motion = replace(motion, gain=gain, lift=(motion.lift + lift).clip(-255, 255))
            change = replace(change, t=change.t - lift - slope * shade)
        mismatch = abs(t).sum() / CELL_COUNT
        tolerance = (mismatch * 0.7 + retina.noise / 4 + 0.75).fix(4).min(_FIRST_TOLERANCE)
    return motion, replace(change, t=change.t.fix(BITS).clip(-255, 255))
