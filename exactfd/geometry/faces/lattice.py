"""Compiled loops over faces. A face's *key* is the words of its zero signs, then those of its positive ones.

A list of faces is two arrays: face i has the rays members[starts[i] : starts[i + 1]], which index the keys.
"""

import numpy as np

from exactfd.core.jit import jit
from exactfd.geometry.cutter.state import AT_INFINITY, WORD, lowest_bit

_MIXER = -0x61C8864680B583EB  # 2^64 over the golden ratio, as in Knuth's multiplicative hashing
_EMPTY = -1


class KeyTable:
    """Numbers distinct rows of words in the order in which they first come."""

    def __init__(self, words: int) -> None:
        self.count = 0
        self._keys = np.empty((0, words), np.int64)
        self._slots = np.full(1, _EMPTY, np.int32)

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self.count]

    def number(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each key, and the places in `keys` of those that are new."""
        if self.count + len(keys) > len(self._keys):
            known = self.keys
            room = 1 << (self.count + len(keys)).bit_length()
            self._keys = np.empty((room, keys.shape[1]), np.int64)
            self._slots = np.full(2 * room, _EMPTY, np.int32)
            _number(self._keys, self._slots, 0, known)
        numbers, new = _number(self._keys, self._slots, self.count, np.ascontiguousarray(keys))
        self.count += len(new)
        return numbers, new


@jit()
def _number(
    known: np.ndarray, slots: np.ndarray, count: int, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    numbers = np.empty(len(keys), np.int32)
    new = np.empty(len(keys), np.int64)
    first = count
    for i in range(len(keys)):
        slot = 0
        for w in range(keys.shape[1]):
            slot = (slot ^ keys[i, w]) * _MIXER
            slot ^= slot >> WORD // 2
        while True:
            slot &= len(slots) - 1
            if slots[slot] == _EMPTY:
                slots[slot] = count
                for w in range(keys.shape[1]):
                    known[count, w] = keys[i, w]
                new[count - first] = i
                count += 1
                break
            difference = 0
            for w in range(keys.shape[1]):
                difference |= known[slots[slot], w] ^ keys[i, w]
            if not difference:
                break
            slot += 1
        numbers[i] = slots[slot]
    return numbers, new[: count - first]


@jit()
def face_keys(keys: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """A gate keeps one sign on a face, so it is 0 inside it just if it is 0 at all its rays."""
    words = keys.shape[1] // 2
    found = np.empty((len(starts) - 1, 2 * words), np.int64)
    for face in range(len(found)):
        for w in range(words):
            zero = -1
            positive = 0
            for i in range(starts[face], starts[face + 1]):
                zero &= keys[members[i], w]
                positive |= keys[members[i], words + w]
            found[face, w] = zero
            found[face, words + w] = positive
    return found


@jit()
def facets(
    keys: np.ndarray, faces: np.ndarray, starts: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The facets of some faces, less those at infinity: the face of each, and their list.

    Each wall picks out the rays that are on it. The largest such sets are the facets.
    """
    words = keys.shape[1] // 2
    counts = np.zeros(words * WORD, np.int64)  # of the face's rays on each wall
    walls = np.empty(words * WORD, np.int64)
    parents = [faces[0] for _ in range(0)]
    new_members = [members[0] for _ in range(0)]
    new_starts = [0]
    for f, face in enumerate(faces):
        rays = members[starts[f] : starts[f + 1]]
        touching = 0
        for ray in rays:
            for w in range(words):
                word = keys[ray, w] & ~keys[face, w]
                while word:
                    wall = w * WORD + lowest_bit(word)
                    word &= word - 1
                    if counts[wall] == 0:
                        walls[touching] = wall
                        touching += 1
                    counts[wall] += 1
        for wall in walls[:touching]:
            if _names_a_facet(keys, face, rays, wall, counts):
                for ray in rays:
                    if keys[ray, wall // WORD] >> wall % WORD & 1:
                        new_members.append(ray)
                parents.append(face)
                new_starts.append(len(new_members))
        for wall in walls[:touching]:
            counts[wall] = 0
    return np.array(parents), np.array(new_starts), np.array(new_members)


@jit(inline="always")
def _names_a_facet(keys: np.ndarray, face: int, rays: np.ndarray, wall: int, counts: np.ndarray) -> bool:
    """Whether no wall holds this one's rays and more, no earlier wall holds the same, and some are finite."""
    for w in range(keys.shape[1] // 2):
        shared = ~keys[face, w]
        for ray in rays:
            if keys[ray, wall // WORD] >> wall % WORD & 1:
                shared &= keys[ray, w]
        if w == 0 and shared & AT_INFINITY:
            return False
        while shared:
            other = w * WORD + lowest_bit(shared)
            shared &= shared - 1
            if other < wall or counts[other] > counts[wall]:
                return False
    return True
