"""The recurrent layer in portable torch, for one network at a time or for a whole stack."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_SPLIT_SAVES = 150  # padded steps that a split must save to pay for another call on a CPU


class Steps(NamedTuple):
    """Members x rows of sequences, as spans of one table of unscaled utterances."""

    utterances: Tensor
    first: Tensor
    length: Tensor
    host_length: np.ndarray  # The same lengths; reading them from a GPU would stall it.
    mean: Tensor
    gain: Tensor
    reverse: bool = False

    def select(self, member: int, rows: np.ndarray) -> "Steps":
        one, index = slice(member, member + 1), torch.as_tensor(rows, device=self.first.device)
        return self._replace(
            first=self.first[one, index],
            length=self.length[one, index],
            host_length=self.host_length[one, rows],
            mean=self.mean[one],
            gain=self.gain[one],
        )

    def order(self) -> Tensor:
        """Return the utterance read at each members x time x rows; padding repeats the last."""
        last = (self.length[:, None] - 1).clamp(min=0)
        time = torch.arange(max(self.host_length.max(), 1), device=last.device)[:, None]
        time = torch.minimum(time, last)
        return last - time if self.reverse else time

    def padded(self) -> Tensor:
        """Return standardised members x time x rows x cues, cut to the longest row."""
        values = torch.nn.functional.embedding(self.first[:, None] + self.order(), self.utterances)
        values = values.sub_(self.mean[:, None, None]).to(self.gain.dtype)
        return values.mul_(self.gain[:, None, None]).nan_to_num_()


def fused_states(cell: str, weights: list[Tensor], steps: Steps, keep_all: bool) -> Tensor:
    """Run torch's own fused layer once per member. Returns what ``stacked_states`` does."""
    members = []
    for member, length in enumerate(steps.host_length):
        own = [weight[member] for weight in weights]
        whole = keep_all or steps.utterances.is_cuda
        parts = [np.arange(len(length))] if whole else _by_length(np.argsort(length), length)
        states = []
        for rows in parts:
            part = steps.select(member, rows)
            states.append(_read(_fused(cell, own, part.padded()[0])[None], part, keep_all)[0])
        state = torch.cat(states)[np.argsort(np.concatenate(parts))]
        if keep_all:
            short = max(steps.host_length.max(), 1) - state.shape[1]
            state = torch.nn.functional.pad(state, (0, 0, 0, short))
        members.append(state)
    return torch.stack(members)


def _by_length(rows: np.ndarray, length: np.ndarray) -> list[np.ndarray]:
    """Split rows, sorted by length, wherever that saves enough padding."""
    saved = np.arange(1, len(rows) + 1) * (length[rows[-1]] - length[rows])
    cut = saved.argmax() + 1
    # A further call also repeats the fixed cost of each time step, worth about two rows.
    if saved[cut - 1] < _SPLIT_SAVES + 2 * length[rows[cut - 1]]:
        return [rows]
    return _by_length(rows[:cut], length) + _by_length(rows[cut:], length)


def _fused(cell: str, weights: list[Tensor], inputs: Tensor) -> Tensor:
    zero = inputs.new_zeros(1, inputs.shape[1], weights[1].shape[1])
    layer, start = getattr(torch, cell), (zero, zero) if cell == "lstm" else zero
    with warnings.catch_warnings():
        # cuDNN would rather own the weights' memory; copying them costs next to nothing.
        warnings.filterwarnings("ignore", "RNN module weights are not part")
        return layer(inputs, start, weights, True, 1, 0.0, torch.is_grad_enabled(), False, False)[0]


def stacked_states(cell: str, weights: list[Tensor], steps: Steps, keep_all: bool) -> Tensor:
    """Run all members at once, in batched matrix products.

    Returns the last state, members x rows x units, or with ``keep_all`` the state at each
    utterance, members x rows x utterances x units.
    """
    weight_ih, weight_hh, bias_ih, bias_hh = weights
    inputs = steps.padded()
    drive = torch.baddbmm(bias_ih[:, None], inputs.flatten(1, 2), weight_ih.mT)
    state = memory = inputs.new_zeros(*steps.first.shape, weight_hh.shape[2])
    bias_hh, weight_hh = bias_hh[:, None], weight_hh.mT
    states = []
    for driven in drive.unflatten(1, inputs.shape[1:3]).unbind(1):
        recurrent = torch.baddbmm(bias_hh, state, weight_hh)
        if cell == "lstm":
            let_in, keep, new, let_out = (driven + recurrent).chunk(4, dim=-1)
            memory = torch.addcmul(keep.sigmoid() * memory, let_in.sigmoid(), new.tanh())
            state = let_out.sigmoid() * memory.tanh()
        else:
            reset, keep, _ = (driven + recurrent).sigmoid().chunk(3, dim=-1)
            new = torch.addcmul(driven.chunk(3, -1)[2], reset, recurrent.chunk(3, -1)[2]).tanh()
            state = torch.lerp(new, state, keep)
        states.append(state)
    return _read(torch.stack(states, dim=1), steps, keep_all)


def _read(states: Tensor, steps: Steps, keep_all: bool) -> Tensor:
    """Take members x time x rows x units at each row's true end, or in spoken order."""
    time = steps.order() if keep_all else (steps.length[:, None] - 1).clamp(min=0)
    taken = states.gather(1, time[..., None].expand(-1, -1, -1, states.shape[3]))
    return taken.transpose(1, 2) if keep_all else taken[:, 0]
