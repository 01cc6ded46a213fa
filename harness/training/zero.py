"""DeepSpeed's ZeRO: its settings, and whole tensors to and from the shards that it keeps.

Weights stay in fp32 and the model applies autocast, so every strategy computes the same numbers.
"""

import importlib.util
import os
import warnings
from typing import Any

import torch
from accelerate import DeepSpeedPlugin
from torch import Tensor, nn

from harness.core.compile_caches import keep_compile_caches_on_this_node
from harness.core.errors import InputError

# Elements sent at a time. DeepSpeed's default, 500 million, is more than most encoders have.
_GPU_BUCKET, _CPU_BUCKET = 50_000_000, 1_000_000


def plugin(stage: int, device: torch.device) -> Any:
    """Returns Accelerate's DeepSpeed plugin for this stage of ZeRO."""
    if importlib.util.find_spec("deepspeed") is None:
        raise InputError(f"`strategy: zero{stage}` needs DeepSpeed: install wsd-harness with its extra [deepspeed].")
    keep_compile_caches_on_this_node()  # in a home folder on NFS, they make DeepSpeed hang at exit
    # ZeRO-3 would repeat this in the log at every step.
    warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)
    if device.type == "cpu":
        # Both would take any GPU that they see, and have no other switch. A process under ZeRO has only its one run.
        os.environ.update(DS_ACCELERATOR="cpu", ACCELERATE_TORCH_DEVICE="cpu")
    import deepspeed

    bucket = _GPU_BUCKET
    if device.type == "cpu":
        # Otherwise it takes a minute to compile a shared-memory transport, which does not reach other nodes.
        deepspeed.ops.__compatible_ops__, bucket = {}, _CPU_BUCKET
    config = {
        "zero_optimization": {"stage": stage, "reduce_bucket_size": bucket, "allgather_bucket_size": bucket},
        # Micro-batches are made by token budget, and the loop says which is a step's last.
        "train_micro_batch_size_per_gpu": 1,
        "gradient_accumulation_steps": 1,
    }
    return DeepSpeedPlugin(hf_ds_config=config, zero3_init_flag=False)


def load_encoders_whole() -> None:
    """Once there is an Accelerator for ZeRO-3, transformers would load every encoder with empty weights."""
    from transformers.integrations.deepspeed import unset_hf_deepspeed_config

    unset_hf_deepspeed_config()


def scale_loss(engine: Any, scale: float | None) -> None:
    """DeepSpeed then multiplies the loss by it, divides the gradients by it, and drops a step that overflows."""
    if scale or engine.optimizer.custom_loss_scaler:
        engine.optimizer.override_loss_scale(scale or 1.0)


def link_moments(engine: Any) -> None:
    """ZeRO-1 and 2 tie moments to weights once the first parameter group has stepped, and so miss the others."""
    if engine.zero_optimization_stage() < 3:
        engine.optimizer._relink_hp_params_optimizer_state()


def gather(weight: nn.Parameter, moment: str | None = None) -> Tensor:
    """A weight, or one of the optimiser's moments for it. Every process must ask at once."""
    import deepspeed

    if moment:
        return deepspeed.utils.safe_get_full_optimizer_state(weight, moment)
    if weight.requires_grad:
        return deepspeed.utils.safe_get_full_fp32_param(weight)
    with deepspeed.zero.GatheredParameters([weight]):
        return weight.detach().clone()


def scatter(weight: nn.Parameter, whole: Tensor, moment: str | None = None) -> None:
    """Sets the optimiser's copy. A weight reaches the model with the next step."""
    from deepspeed import utils

    if not hasattr(weight, "ds_id"):
        weight.set_full_hp_param(whole, moment)  # type: ignore[attr-defined]
        return
    # ZeRO-3's own setter of whole tensors fails where their size is no multiple of the number of processes.
    shard = utils.safe_get_local_optimizer_state(weight, moment) if moment else utils.safe_get_local_fp32_param(weight)
    mine = whole.flatten()[len(shard) * torch.distributed.get_rank() :][: len(shard)]
    mine = nn.functional.pad(mine, (0, len(shard) - len(mine)))
    if moment:
        utils.safe_set_local_optimizer_state(weight, mine, moment)
    else:
        utils.safe_set_local_fp32_param(weight, mine)
