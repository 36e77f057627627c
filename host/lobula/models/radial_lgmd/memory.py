"""Leaky integrators in seconds, so that dropped and repeated frames only regroup what they add up."""

from lobula.graph import Signal, Trace

_FIRST_S = 0.05


class Memory:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        clock = trace.state(0, 1, 16)
        self.awake_s = clock.becomes(clock + trace.interval_s.fix(16)).fix(10)  # it stops at 1

    def _per_second(self, time_s: Signal | float) -> Signal:
        return self._trace.constant(1).divide(self._trace.interval_s.fix(16) + time_s, 10)

    def mean(self, x: Signal, time_s: Signal | float, bits: int = 14) -> Signal:
        """The recent mean of x."""
        low, high = x.range
        state = self._trace.state(min(low, 0), high, bits, x.shape)
        share = (self._trace.interval_s * self._per_second(time_s)).fix(12).min(1)
        return state.becomes(state + (x.fix(bits) - state) * share)

    def long_mean(self, x: Signal, time_s: float) -> Signal:
        """Just after start-up it is the mean so far, or all that the robot wakes up to would seem new."""
        return self.mean(x, self.awake_s.clip(_FIRST_S, time_s))

    def rate(self, step: Signal, time_s: float, limit: float, bits: int) -> Signal:
        """The recent rate a second of something that moves by `step` each frame. The first frame has none."""
        state = self._trace.state(-limit, limit, bits, step.shape)
        per_second = self._per_second(time_s)
        keep, gain = (per_second * time_s).fix(12).min(1), (per_second * self._trace.started).fix(7)
        return state.becomes(state * keep + (step * gain).fix(bits + 6).clip(-limit, limit))
