#!/usr/bin/env python3
"""A PyTorch training job that loses nothing when it is preempted.

    allot submit --resumable --min-runtime 10m -- python3 train.py --checkpoint model.pt

allot gives notice with SIGTERM, or with SIGUSR1 under `--signal USR1`, and spares the loader's
workers. The job finishes its step, saves all that the next step depends on, and exits; allot starts
it again later. It ends with the weights of an uninterrupted run.
"""

import argparse
import hashlib
import os
import signal
import sys
import threading
import time
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset


class Batches(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """A batch depends only on its step, so a checkpoint needs nothing from the loader."""

    def __getitem__(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = torch.randn(64, 16, generator=torch.Generator().manual_seed(step))
        return inputs, inputs.sin().sum(dim=1, keepdim=True)


class Training:
    """A small network that learns a fixed function."""

    def __init__(self, device: torch.device) -> None:
        torch.manual_seed(0)
        self.device = device
        self.step = 0
        self.model = torch.nn.Sequential(
            torch.nn.Linear(16, 64), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.Linear(64, 1)
        ).to(device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=0.01)

    def advance(self, inputs: torch.Tensor, targets: torch.Tensor) -> float:
        """Trains on one batch, and returns its loss."""
        loss = (self.model(inputs.to(self.device)) - targets.to(self.device)).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.step += 1
        return float(loss.item())

    def save(self, file: Path) -> None:
        """Replaces the checkpoint in one step, so that SIGKILL cannot leave half of one."""
        state = {
            "step": self.step,
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "cpu_random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state() if self.device.type == "cuda" else None,
        }
        partial = file.with_name(file.name + ".partial")
        with partial.open("wb") as out:
            torch.save(state, out)
            out.flush()
            os.fsync(out.fileno())
        partial.replace(file)

    def load(self, file: Path) -> None:
        state = torch.load(file, map_location="cpu")
        self.step = state["step"]
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["cpu_random"])
        if self.device.type == "cuda" and state["gpu_random"] is not None:
            torch.cuda.set_rng_state(state["gpu_random"])

    def digest(self) -> str:
        weights = [tensor.tolist() for tensor in self.model.state_dict().values()]
        return hashlib.sha256(repr(weights).encode()).hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description="Train a small network, and resume after notice.")
    parser.add_argument("--checkpoint", type=Path, required=True, help="resumed from if it exists")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2, help="processes that load batches")
    parser.add_argument("--pause", type=float, default=0, help="seconds to rest after each step")
    given = parser.parse_args()

    # The handler only takes note: in the middle of a step, there is no state worth saving.
    notice = threading.Event()
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda *_: notice.set())

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats only with this.
    torch.set_deterministic_debug_mode("error")
    torch.set_num_threads(1)  # Sums depend on the thread count, and attempts may get other CPUs.
    training = Training(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    if given.checkpoint.exists():
        training.load(given.checkpoint)
    attempt = os.environ.get("ALLOT_ATTEMPT", "1")
    print(f"attempt {attempt} starts after step {training.step} on {training.device}", flush=True)

    loader = DataLoader(
        Batches(),
        batch_size=None,
        sampler=range(training.step, given.steps),
        num_workers=given.workers,
        generator=torch.Generator(),  # Or each attempt would draw from the state that dropout uses.
    )
    for inputs, targets in loader:
        if notice.is_set():
            training.save(given.checkpoint)
            print(f"saved step {training.step} on notice", flush=True)
            return 128 + signal.SIGTERM
        loss = training.advance(inputs, targets)
        if training.step % 100 == 0:
            training.save(given.checkpoint)  # A hardware failure gives no notice.
            print(f"step {training.step} loss {loss:.4f}", flush=True)
        time.sleep(given.pause)
    training.save(given.checkpoint)
    print(f"weights {training.digest()}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
