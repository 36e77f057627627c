"""The medulla: local motion and change, at two scales and several lengths of memory, on 20x15 cells."""

from dataclasses import dataclass

from lobula.graph import Signal, Trace
from lobula.models.radial_lgmd import lamina
from lobula.models.radial_lgmd.memory import Memory
from lobula.models.radial_lgmd.retina import CELL_COUNT, Retina

BITS = 10  # of every feature; all lie within -1..1

# The sign that each map, and then each summary, takes in a mirror.
MAPS = {
    "flow_x": -1,
    "flow_y": 1,
    "steady_x": -1,
    "steady_y": 1,
    "rush_x": -1,
    "rush_y": 1,
    "edges_x": 1,
    "edges_y": 1,
    "excitation": 1,
    "burst": 1,
    "habit": 1,
    "trail": 1,
    "shade": 1,
    "stir": 1,
}
SHADED = ("trail", "shade")  # the maps that change sign in a negative of the picture
SUMMARIES = {
    "turn": -1,
    "tilt": 1,
    "shake": 1,
    "flash": 1,
    "grain": 1,
    "pace": 1,
    "age": 1,
    "mismatch": 1,
}


@dataclass(frozen=True)
class Features:
    maps: dict[str, Signal]
    summaries: dict[str, Signal]
    jitter: Signal  # cells a frame
    polarity: Signal  # -1 when all that changes darkens, 1 when it all brightens


def squashed(x: Signal, half: Signal | float) -> Signal:
    """Like x / half while that is small, and never past 1."""
    return x.divide(abs(x) + half, BITS).assume(-1, 1)


def _flow(a: Signal, b: Signal, c: Signal, p: Signal, q: Signal) -> tuple[Signal, Signal]:
    """Solves each cell's normal equations, given as shares of its energy. Noise makes up the rest of it."""
    across, down = (1.125 - c).assume(0, 1.25), (1.125 - a).assume(0, 1.25)
    determinant = (across * down - b * b).fix(12).max(0.125)
    u, v = (b * q - down * p).divide(determinant, 10), (b * p - across * q).divide(determinant, 10)
    return u.clip(-4, 4), v.clip(-4, 4)


def features(trace: Trace, retina: Retina, shifts: bool = True, lighting: bool = True) -> Features:
    """Clearing `shifts` or `lighting` leaves that part of the self-motion in, for the ablation."""
    memory = Memory(trace)
    motion, coarse = lamina.self_motion(trace, retina, shifts, lighting)
    fine = lamina.compare(retina.fine, motion, 2)
    seen = lamina.in_view(trace, motion)
    variance = (retina.noise * retina.noise).fix(4)

    # Correlating change with contrast is what a row of Reichardt detectors computes.
    x, y, t = fine.x, fine.y, fine.t
    xx, xy, yy, xt, yt, tt = (p.pool("sum", 2).fix(4) for p in (x * x, x * y, y * y, x * t, y * t, t * t))
    energy = xx + yy + (tt / 8).fix(4) + variance * 6 + 3
    weight = seen.divide(energy, 24)
    a, c, flicker = ((term * weight).assume(0, 1.01).fix(10) for term in (xx, yy, (tt / 8).fix(4)))
    b, p, q = ((term * weight).assume(-2, 2).fix(12) for term in (xy, xt, yt))
    b = b.fix(10)
    step = t.pool("sum", 2)

    if shifts:
        # The fine pictures give the last fraction of the shift, small enough to take out without a warp.
        vote = trace.constant(1).divide(flicker * 32 + 1, 6)
        sa, sb, sc, sp, sq = ((term * vote).sum() for term in (a, b, c, p, q))
        right, down = (-s.clip(-1, 1) for s in lamina.solve(sa + 1, sb, sc + 1, sp, sq, 10))
        p, q = (p + a * right + b * down).fix(12), (q + b * right + c * down).fix(12)
        step = step + x.pool("sum", 2) * right + y.pool("sum", 2) * down
        motion = lamina.moved(motion, right / 2, down / 2)

    flow_x, flow_y = (
        squashed(memory.mean(memory.rate(u, 0.05, 63, 9), 0.08, 9), 6) for u in _flow(a, b, c, p, q)
    )
    steady_x, steady_y = (memory.long_mean(flow, 0.4) for flow in (flow_x, flow_y))
    edges_x, edges_y = (memory.mean(share.min(1) * trace.started, 0.1) for share in (a, c))
    rush_x, rush_y = _rush(memory, coarse, seen, variance)

    change = (step.fix(4) * seen / 4).fix(4)
    polarity, excitation = _single_polarity(memory, change, retina.noise)

    # Change counts against the scene's own contrast, so that night is judged like day.
    relief = (retina.coarse - (retina.coarse.sum() / CELL_COUNT).fix(3)).fix(3)
    contrast = (abs(relief).sum() / CELL_COUNT).fix(3)
    shade = squashed(relief, contrast + 4)
    trail = squashed(memory.rate(change, 0.5, 1000, 5), (contrast / 2 + retina.noise * 4 + 6).fix(4))
    strong = (contrast * 4 + retina.noise * 40 + 40).fix(2)
    burst = abs(squashed(memory.rate(change, 0.05, 4000, 3), strong))
    habit = memory.long_mean(burst, 1)  # what steady travel keeps up
    churn = ((abs(t).pool("sum", 2) / 4 - retina.noise).rectified() * seen).fix(4)
    stir = squashed(memory.rate(churn, 0.08, 4000, 3), strong)

    turn, tilt = (squashed(memory.rate(shift, 0.25, 63, 9), 4) for shift in (motion.right, motion.down))
    travel = (abs(motion.right) + abs(motion.down)) * trace.started
    jitter = memory.mean(travel, 0.2)
    shake = squashed(jitter, 0.5)
    flash = squashed(memory.rate(abs(motion.gain) + abs(motion.lift) / 128, 0.15, 63, 9), 1)
    grain = squashed(retina.noise, 3)
    pace = squashed(trace.interval_s.fix(14), 0.05)
    age = memory.awake_s
    mismatch = squashed(memory.mean(flicker.sum() * trace.started, 0.1, 8), 30)

    named = locals()
    trace.name_layers(named)
    maps, summaries = ({name: named[name].fix(BITS) for name in names} for names in (MAPS, SUMMARIES))
    return Features(maps, summaries, jitter, polarity)


def _rush(memory: Memory, coarse: lamina.Change, seen: Signal, variance: Signal) -> list[Signal]:
    """An edge that leaps too far for the fine pictures still moves smoothly in the coarse ones."""
    x, y, t = coarse.x, coarse.y, coarse.t
    energy = (x * x + y * y + t * t / 8 + variance / 4 + 2).fix(4)
    push = (t * seen).fix(3).divide(energy, 15).assume(-1.1, 1.1)
    return [squashed(memory.rate(-(slope * push).assume(-2, 2).fix(10), 0.08, 63, 9), 8) for slope in (x, y)]


def _single_polarity(memory: Memory, change: Signal, noise: Signal) -> tuple[Signal, Signal]:
    """The paper's one channel and its sign, chosen anew each frame: a dark object darkens all that it covers.

    With no polarity to prefer, ON and OFF count half each.
    """
    on_off = squashed(memory.rate(change, 0.15, 2000, 4), (noise * 20 + 40).fix(4))
    polarity = (on_off * abs(on_off)).sum().divide((on_off * on_off).sum() + 0.25, BITS).clip(-1, 1)
    return polarity, ((abs(on_off) + on_off * polarity) / 2).fix(BITS)
