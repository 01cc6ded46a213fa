"""Which device and precision a site gets, on pretend cards."""

import os
from types import SimpleNamespace

import pytest
import torch

from harness.core.errors import InputError, is_out_of_memory
from harness.modeling.paths import paths_to_try
from harness.runs.execution import Execution
from harness.training import devices
from harness.training.distributed import Processes
from harness.training.hardware import Hardware


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets what nvidia-smi and torch say. Without a name, there is no nvidia-smi."""

    def ones(*_, device):
        raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device")

    def pretend(name=None, capability=(8, 0), driver=580, *, cuda="13.0", available=True, kernels=True):
        if name:
            facts = {"name": name, "driver_version": f"{driver}.65.06", "compute_cap": "{}.{}".format(*capability)}
            cases = "".join(f"*={field}) echo '{answer}';;\n" for field, answer in facts.items())
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\ncase $1 in\n{cases}esac\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch, "ones", (lambda *_, device: torch.zeros(1)) if kernels else ones)
        answers = {"is_available": bool(name and cuda and available), "device_count": 1, "current_device": 0}
        answers |= {"set_device": None, "get_device_name": name, "get_device_capability": capability}
        for function, answer in (answers | {"get_device_properties": SimpleNamespace(total_memory=16e9)}).items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer: answer)

    monkeypatch.setenv("PATH", str(tmp_path))
    for variable in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "LOCAL_RANK"):
        monkeypatch.delenv(variable, raising=False)
    devices._warn_once.cache_clear()
    return pretend


def test_each_site_in_a_process_gets_its_own_device(machine):
    machine("NVIDIA A100")
    before = dict(os.environ)
    found = [Processes(Execution(gpus_per_node=gpus)).hardware.device.type for gpus in (0, None, 0, 1)]
    assert found == ["cpu", "cuda", "cpu", "cuda"] and os.environ == before


UNUSABLE = [
    ({"name": "NVIDIA A100", "cuda": None}, r"\+cu130 --index-url \S+/cu130"),
    ({"name": "NVIDIA A100", "driver": 535, "available": False}, r"with driver 535\. Install .*/cu126"),
    ({"name": "Tesla V100", "capability": (7, 0), "kernels": False}, r"Tesla V100 .* Install .*/cu126"),
    ({"name": "Tesla P100", "capability": (6, 0), "driver": 470, "available": False}, r"driver to 525 .*/cu126"),
    ({"name": "RTX 5090", "capability": (12, 0), "driver": 570, "available": False}, r"driver to 580 .*/cu130"),
    ({"name": "Tesla K80", "capability": (3, 7), "driver": 470, "available": False}, "No build"),
    ({"name": "NVIDIA A100", "available": False}, "The build suits both"),
]


@pytest.mark.parametrize(("card", "advice"), UNUSABLE)
def test_a_card_that_torch_cannot_use_is_never_passed_over_in_silence(machine, card, advice, caplog, monkeypatch):
    machine(**card)
    with pytest.raises(InputError, match=f"asks for a GPU.*{advice}"):
        Hardware.of(Execution(gpus_per_node=1))
    assert Hardware.of(Execution(gpus_per_node=0)).device.type == "cpu" and not caplog.messages
    assert [Hardware.of(Execution()).device.type for _ in range(2)] == ["cpu", "cpu"]
    assert len(caplog.messages) == 1 and card["name"] in caplog.text
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(InputError, match=f"job has a GPU.*{advice}"):
        Hardware.of(Execution())


def test_the_builds_have_the_kernels_that_torch_says_they_have():
    for tag, (_, capabilities) in devices.BUILDS.items():
        compiled = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{tag[2:4]}.{tag[4]}"]["x86_64"]
        assert (min(compiled), max(compiled) // 10) == (capabilities[0], capabilities[-1] // 10)


def test_no_card_or_a_hidden_one_is_an_error_only_if_one_is_asked_for(machine, caplog, monkeypatch):
    machine(cuda=None)
    assert Hardware.of(Execution()).device.type == "cpu"
    with pytest.raises(InputError, match=r"finds no GPU on .* a build without CUDA"):
        Hardware.of(Execution(gpus_per_node=2))
    machine("NVIDIA A100", available=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert Hardware.of(Execution()).device.type == "cpu" and not caplog.messages
    with pytest.raises(InputError, match="hides every GPU"):
        Hardware.of(Execution(gpus_per_node=1))


@pytest.mark.parametrize("call", ["torch.cuda.set_device", "torch.ones"])
@pytest.mark.parametrize(
    ("said", "cause"),
    [("out of memory", "Other processes hold"), ("CUDA-capable device(s) is/are busy or unavailable", "compute mode")],
)
def test_a_card_that_others_have_taken_is_not_blamed_on_the_token_budget(machine, monkeypatch, call, said, cause):
    def refuse(*_, **__):
        raise torch.AcceleratorError(f"CUDA error: {said}")

    machine("NVIDIA A100")
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(call, refuse)
    with pytest.raises(InputError, match=f"{cause}.*CUDA_VISIBLE_DEVICES") as raised:
        Hardware.of(Execution())
    assert not is_out_of_memory(raised.value)


def test_two_processes_do_not_take_one_card(machine, monkeypatch):
    machine("NVIDIA A100")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(InputError, match="a GPU of its own, and this machine shows 1"):
        Processes(Execution(), 2)


@pytest.mark.parametrize(
    ("name", "capability", "precision"),
    [
        ("Tesla P100-PCIE-16GB", (6, 0), "fp32"),
        ("Tesla V100-SXM2-16GB", (7, 0), "fp16"),
        ("Tesla T4", (7, 5), "fp16"),
        ("NVIDIA GeForce RTX 2080 Ti", (7, 5), "fp16"),
        ("NVIDIA GeForce GTX 1660 Ti", (7, 5), "fp32"),
        ("Quadro T1000", (7, 5), "fp32"),
        ("NVIDIA A100-SXM4-40GB", (8, 0), "bf16"),
    ],
)
def test_a_card_gets_its_fastest_precision_and_only_the_paths_that_it_can_run(machine, name, capability, precision):
    machine(name, capability)
    hardware, plain = Hardware.of(Execution()), ["packed", "padded"]
    kernels = ["packed, fused attention, compiled", "packed, fused attention"] * (precision == "bf16")
    assert hardware.precision == precision
    assert [path.name for path in paths_to_try(hardware, 1e6)] == kernels + plain
    uncompiled = Hardware.of(Execution(compile=False))
    assert [path.name for path in paths_to_try(uncompiled, 1e6)] == plain and not uncompiled.runs_kernels


def test_runs_that_share_a_card_share_its_token_budget(machine):
    machine("NVIDIA A100")
    assert [Hardware.of(Execution(runs_per_gpu=runs)).token_budget for runs in (1, 4)] == [8000, 2000]
    assert Hardware.of(Execution(runs_per_gpu=4, token_budget=5000)).token_budget == 5000


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("Tried to allocate 20.00 MiB"),
        torch.AcceleratorError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"),
        RuntimeError("CUDA driver error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        RuntimeError("Triton Error [CUDA]: out of memory"),
        torch.distributed.DistBackendError(
            "NCCL error: unhandled cuda error\nLast error:\nCuda failure 2 'out of memory'"
        ),
        torch.distributed.DistBackendError("ncclUnhandledCudaError\nLast error:\nFailed to CUDA calloc 6291456 bytes"),
    ],
    ids=str,
)
def test_every_form_of_running_out_of_memory_is_known(error):
    caused, during = ValueError("backend='inductor' raised"), RuntimeError("operation failed during capture")
    caused.__cause__, during.__context__ = during, error
    assert is_out_of_memory(error) and is_out_of_memory(caused)


def test_other_errors_are_not_taken_for_it():
    circular = RuntimeError("CUDA error: an illegal memory access was encountered")
    circular.__context__ = circular
    others = [circular, MemoryError(), RuntimeError("out of resource: shared memory"), InputError("cuda-out-of-memory")]
    assert not any(map(is_out_of_memory, others))
