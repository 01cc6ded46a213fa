"""What this process computes on, and the settings that suit it."""

import resource
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch

from harness.errors import InputError
from harness.spec.execution import Execution

CPU_TOKEN_BUDGET = 2048
_CPU_PADDING_BUDGET = 128
# A large encoder keeps about 1.3 MB a token for its backward pass in bf16.
_GPU_BYTES_A_TOKEN = {"bf16": 1.5e6, "fp32": 3e6}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Literal["fp32", "bf16"]
    token_budget: int

    @classmethod
    def of(cls, execution: Execution) -> "Hardware":
        if execution.cpus_per_process:
            torch.set_num_threads(execution.cpus_per_process)
        on_gpu = torch.cuda.is_available()
        device = torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")
        precision = execution.precision
        if precision == "auto":
            precision = "bf16" if has_fast_bf16(device) else "fp32"
        elif precision == "bf16" and on_gpu and not has_fast_bf16(device):
            raise InputError(f"{torch.cuda.get_device_name(device)} has no bf16. Set `precision: auto` in the site.")
        budget = CPU_TOKEN_BUDGET
        if on_gpu:
            # A quarter is left for weights and optimiser state.
            budget = int(0.75 * torch.cuda.get_device_properties(device).total_memory / _GPU_BYTES_A_TOKEN[precision])
        return cls(device, precision, execution.token_budget or budget)

    @property
    def padding_budget(self) -> int:
        """The tokens of padding that cost as much as one more pass. A GPU's passes are too dear to add any."""
        return _CPU_PADDING_BUDGET if self.device.type == "cpu" else self.token_budget

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu"
        threads = torch.get_num_threads()
        return {"device": name, "threads": threads, "precision": self.precision, "token_budget": self.token_budget}

    def reset_peak_memory(self) -> None:
        """One process may carry out many runs. Only Linux can forget the peak of host memory."""
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)

    def peak_memory(self) -> dict[str, float]:
        unit = 1 if sys.platform == "darwin" else 1024
        peaks = {"peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}
        if self.device.type == "cuda":
            peaks["peak_gpu_memory_gb"] = torch.cuda.max_memory_allocated(self.device) / 1e9
        return peaks


def has_fast_bf16(device: torch.device) -> bool:
    """Whether bf16 has instructions of its own. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()
