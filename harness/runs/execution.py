"""How a run is carried out. None of this changes what the run means, so none of it is in the run's id."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from harness.core.yaml_models import StrictModel

Precision = Literal["fp32", "fp16", "bf16"]


class Execution(StrictModel):
    """A site's options for precision, parallelism and checkpoints."""

    strategy: Literal["ddp", "zero1", "zero2", "zero3"] = "ddp"
    precision: Literal["auto", Precision] = "auto"
    compile: bool = True  # false: no torch.compile, Triton kernels or CUDA graphs
    gpus_per_node: NonNegativeInt | None = None  # null: none on Slurm, and here a GPU if there is one
    runs_per_gpu: PositiveInt = 1
    token_budget: PositiveInt | None = None  # tokens in a micro-batch; null suits it to the device
    checkpoint_minutes: PositiveFloat = 15
    cpus_per_process: PositiveInt | None = None  # null: all that the process may use
    stall_minutes: PositiveFloat = 15  # how long a process waits for the others of its run
