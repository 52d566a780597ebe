"""An autoscaler that moves sizes in the middle of deploys and rollbacks."""

from hypothesis import strategies as st

from support.capacity import sizes_of

# Each is so many seconds into the step, and by so many nodes.
MOVES = st.lists(
    st.tuples(st.sampled_from([1, 20, 45, 75, 130, 400, 1000, 2500, 5000]), st.sampled_from([1, 2, 15, -1, -4])),
    max_size=3,
)


class Autoscaler:
    def __init__(self, aws):
        self._aws, self._step = aws, 0
        # In the present step.
        self.removed = 0

    def schedule(self, moves, names):
        """Each move goes to the next of `names()`. Those left over from the step before are dropped."""
        self._step, self.removed = self._step + 1, 0
        for number, (seconds, by) in enumerate(moves):
            self._aws.later(
                seconds, lambda step=self._step, by=by, number=number: self._move(step, names(), number, by)
            )

    def _move(self, step, names, number, by):
        eks = self._aws.eks
        found = [
            each for each in names if f"prod/{each}" in eks.group_names and not eks.group(f"prod/{each}").is_deleting
        ]
        if step == self._step and found:
            name = found[number % len(found)]
            before = sizes_of(self._aws, name)[1]
            self.removed += max(before - eks.autoscale(f"prod/{name}", before + by), 0)
