"""What this process computes on, and the settings that suit it."""

import re
import resource
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from harness.core.errors import InputError
from harness.runs.execution import Execution, Precision
from harness.training.devices import choose_device

CPU_TOKEN_BUDGET = 2048
_CPU_PADDING_BUDGET = 128
# A large encoder keeps about 1.3 MB a token for its backward pass in 16 bits.
_GPU_BYTES_A_TOKEN = {"bf16": 1.5e6, "fp16": 1.5e6, "fp32": 3e6}
_AUTOCAST = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": None}
# The cards that have the compute capability of tensor cores, 7.5, and no tensor cores.
_NO_TENSOR_CORES = re.compile(r"\b(GTX 16\d\d|MX\d+|T\d{3,4})\b")


@dataclass(frozen=True)
class Hardware:
    """A process's device, its precision, and the most tokens that one micro-batch may hold."""

    device: torch.device
    precision: Precision
    token_budget: int
    compile: bool = True

    @classmethod
    def of(cls, execution: Execution) -> "Hardware":
        if execution.cpus_per_process:
            torch.set_num_threads(execution.cpus_per_process)
        device = choose_device(execution)
        precision = _fastest_precision(device) if execution.precision == "auto" else execution.precision
        budget = CPU_TOKEN_BUDGET
        if device.type == "cuda":
            if precision == "bf16" and not has_fast_bf16(device):
                name = torch.cuda.get_device_name(device)
                raise InputError(f"{name} has no bf16. Set `precision: auto` in the site.")
            # A quarter is left for weights and optimiser state.
            memory = 0.75 * torch.cuda.get_device_properties(device).total_memory / execution.runs_per_gpu
            budget = max(1, int(memory / _GPU_BYTES_A_TOKEN[precision]))
        return cls(device, precision, execution.token_budget or budget, execution.compile)

    @property
    def autocast(self) -> torch.dtype | None:
        return _AUTOCAST[self.precision]

    @property
    def runs_kernels(self) -> bool:
        """Whether Triton kernels and CUDA graphs may be used. Like bf16, Triton needs Ampere or later."""
        return self.compile and self.device.type == "cuda" and self.precision == "bf16"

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


def _fastest_precision(device: torch.device) -> Precision:
    """fp16 pays for its loss scaling only on tensor cores, which came with Volta."""
    if has_fast_bf16(device):
        return "bf16"
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (7, 0):
        return "fp32" if _NO_TENSOR_CORES.search(torch.cuda.get_device_name(device)) else "fp16"
    return "fp32"


def has_fast_bf16(device: torch.device) -> bool:
    """Whether bf16 has instructions of its own. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()
