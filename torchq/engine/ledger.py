"""The host's side of `Earnings`. A history holds it, so recording leaves an agent as it would be anyway."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
import torch

from torchq.engine.tallies import Earnings
from torchq.hints import Floats, Ints

KEPT_EPISODES = 2**21  # of all runs together
SUMS = "banked", "closed", "wholes", "returns", "lengths"
BY_EPISODE = "each_return", "each_length"


class Period(NamedTuple):
    """What each run did between two recorded points."""

    measures: dict[str, Floats]  # by their names in `History`
    steps: Floats
    earned: Floats
    closed: Floats  # episodes


@dataclasses.dataclass
class Ledger:
    """`accounts` has the tensors of an `Earnings`, and others, each with a row for each run. It is empty until used."""

    accounts: dict[str, torch.Tensor] = dataclasses.field(default_factory=dict)
    steps: int = 0  # up to which it has followed the runs
    is_open: bool = False

    def is_at(self, steps: int) -> bool:
        """Whether it can go on from there."""
        return bool(self.accounts) and self.steps == steps

    def open(self, steps: int, began: torch.Tensor, sign: float, keeps_episodes: bool) -> Earnings:
        """The tally for the next steps, on the device of `began`. That and the rest count only if it starts afresh."""
        if not self.is_at(steps):
            self.accounts = _new_accounts(steps, began.cpu())
        self.steps = steps
        self.is_open = True
        for name in BY_EPISODE:
            kept = self.accounts[name][:, : int(self.accounts["kept"].max())].cpu()
            room = max(kept.shape[1], KEPT_EPISODES // len(kept) if keeps_episodes else 0)
            self.accounts[name] = torch.from_numpy(np.zeros((len(kept), room + 1)))  # no memory until it is written
            self.accounts[name][:, : kept.shape[1]] = kept
        self.accounts = {name: tensor.to(began.device) for name, tensor in self.accounts.items()}
        names = [field.name for field in dataclasses.fields(Earnings) if field.name != "sign"]
        return Earnings(sign, **{name: self.accounts[name] for name in names})

    def open_in_episodes(self, steps: int, age: torch.Tensor, running: torch.Tensor, keeps_episodes: bool) -> Earnings:
        """`open`, for a source that knows each episode's age and return so far. The tally adds to `running` itself."""
        began = steps - age.clamp(min=0)
        tally = self.open(steps, began, 1.0, keeps_episodes)
        tally.began.copy_(began)
        tally.banked.add_(tally.running - running)
        self.accounts["running"] = running
        return dataclasses.replace(tally, running=running)

    def follow(self, steps: int) -> None:
        """Notes that the runs have come this far."""
        if self.is_open:
            self.steps = steps

    def skip(self, skipped: torch.Tensor) -> None:
        """Notes the runs whose last step only reset an environment."""
        self.accounts["began"] += skipped
        self.accounts["last_point"] += skipped

    def settle(self) -> Period:
        """Ends a period, and empties the sums."""
        sums = {name: self.accounts[name].cpu().numpy().copy() for name in (*SUMS, "running", "last_point")}
        steps = self.steps - sums["last_point"]
        earned = sums["banked"] + sums["running"]
        measures = {"reward": np.where(steps > 0, earned / np.maximum(steps, 1), np.nan)}
        for name, total in ("return", sums["returns"]), ("length", sums["lengths"]):
            latest = self.accounts[f"last_{name}"]
            measures[name] = np.where(sums["wholes"] > 0, total / np.maximum(sums["wholes"], 1), latest.cpu().numpy())
            latest.copy_(torch.from_numpy(measures[name]))
        for name in SUMS:
            self.accounts[name].zero_()
        self.accounts["banked"].sub_(self.accounts["running"])
        self.accounts["last_point"].fill_(self.steps)
        return Period(measures, steps, earned, sums["closed"])

    def close(self) -> None:
        """Lets go of the source's memory, and of the spare room unless that is the smaller part."""
        for name, used in self._used().items():
            is_mostly_used = name in BY_EPISODE and 2 * used.shape[1] > self.accounts[name].shape[1]
            self.accounts[name] = used if is_mostly_used else used.clone()
        self.is_open = False

    def trimmed(self) -> dict[str, torch.Tensor]:
        """A copy of the accounts on the CPU, without the spare room."""
        return {name: used.clone(memory_format=torch.contiguous_format) for name, used in self._used().items()}

    def episodes(self, measure: str) -> torch.Tensor:
        """[runs, episodes] of "return" or "length", with NaN past a run's last."""
        kept = self.accounts["kept"].cpu()
        values = self.accounts[f"each_{measure}"][:, : int(kept.max())].cpu()
        return values.masked_fill(torch.arange(values.shape[1]) >= kept[:, None], torch.nan)

    def of_runs(self, runs: Ints) -> Self:
        """That of some of the runs."""
        accounts = self.trimmed() if self.is_open else self.accounts
        return type(self)({name: tensor[runs] for name, tensor in accounts.items()}, self.steps)

    @classmethod
    def joined(cls, parts: list[Ledger]) -> Self:
        """That of all the parts' runs, in order."""
        trimmed = [part.trimmed() for part in parts]
        if not all(trimmed):
            return cls()
        room = KEPT_EPISODES // sum(len(accounts["kept"]) for accounts in trimmed)
        most = min(room, max(accounts["each_return"].shape[1] for accounts in trimmed))
        for accounts in trimmed:
            accounts["kept"].clamp_(max=most)
            for name in BY_EPISODE:
                accounts[name] = torch.nn.functional.pad(accounts[name], (0, most - accounts[name].shape[1]))
        return cls({name: torch.cat([accounts[name] for accounts in trimmed]) for name in trimmed[0]}, parts[0].steps)

    def check(self, runs: int) -> None:
        """Raises ValueError if loaded accounts are not ones that a compiled loop could index with."""
        for name, fresh in _new_accounts(0, torch.zeros(runs, dtype=torch.long)).items() if self.accounts else ():
            found = self.accounts[name]
            if (found.dtype, found.ndim, len(found)) != (fresh.dtype, fresh.ndim, runs):
                raise ValueError(f"{name} does not fit the runs")
            if (
                name in BY_EPISODE
                and not 0 <= self.accounts["kept"].min() <= self.accounts["kept"].max() <= found.shape[1]
            ):
                raise ValueError("more episodes are counted than are kept")

    def _used(self) -> dict[str, torch.Tensor]:
        most = int(self.accounts["kept"].max()) if self.accounts else 0
        return {
            name: (tensor[:, :most] if name in BY_EPISODE else tensor).cpu() for name, tensor in self.accounts.items()
        }


def _new_accounts(steps: int, began: torch.Tensor) -> dict[str, torch.Tensor]:
    def filled(value: float) -> torch.Tensor:
        return torch.full(began.shape, value, dtype=torch.float64)

    return {
        **{name: filled(0.0) for name in ("running", *SUMS)},
        **{name: filled(0.0)[:, None] for name in BY_EPISODE},
        "began": began.clone(),
        "kept": torch.zeros_like(began),
        "last_point": torch.full_like(began, steps),
        "last_return": filled(np.nan),
        "last_length": filled(np.nan),
        "regret": filled(0.0),
        "last_worth": filled(np.nan),  # the optimal value of the state in which the run stood
    }
