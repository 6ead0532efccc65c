"""Anderson's acceleration of a fixed-point iteration."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray

MEMORY = 12


class Anderson:
    """Extrapolates from the last few steps of an iteration whose plain steps never grow."""

    _step: FloatArray
    _image: FloatArray

    def __init__(self, size: int) -> None:
        self._steps, self._images = np.zeros((2, MEMORY, size))
        self._gram = np.zeros((MEMORY, MEMORY))
        self.forget()

    def forget(self) -> None:
        """Start afresh, as when the iteration itself has changed."""
        self._seen, self._length = 0, np.inf

    def next(self, point: FloatArray, step: FloatArray) -> FloatArray:
        """Return where to go from ``point``, whose plain successor is ``point + step``."""
        length, image = float(step @ step), point + step
        if self._seen > 1 and length > self._length:
            self.forget()
            return self._image  # the extrapolation did harm: take the plain step in its place
        ahead = image
        if self._seen:
            slot, used = (self._seen - 1) % MEMORY, min(self._seen, MEMORY)
            steps, gram = self._steps[:used], self._gram[:used, :used]
            steps[slot], self._images[slot] = step - self._step, image - self._image
            gram[slot] = gram[:, slot] = steps @ steps[slot]
            gram[slot, slot] += 1e-8 * (gram[slot, slot] + length) + 1e-300
            ahead = image - np.linalg.solve(gram, steps @ step) @ self._images[:used]
        self._seen, self._step, self._image, self._length = self._seen + 1, step, image, length
        return ahead
