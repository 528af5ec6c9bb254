"""What a machine can do: the device, the precision, whether to compile, and how much to take at once.

Every choice follows from capabilities and sizes, never from a timing, so one machine always gives one result.
"""

from __future__ import annotations

import os
import shutil
from importlib.util import find_spec

import torch

from curate.errors import UserError
from curate_train.settings import TrainSettings

# Dense bf16 operations a second, from NVIDIA's data sheets. The first name that matches counts.
GPU_PEAKS = {"H100 PCIe": 756e12, "H100 NVL": 835e12, "H100": 989e12, "H200": 989e12, "B200": 2250e12, "A100": 312e12}
CORE_SPEEDS = {torch.bfloat16: 2e11, torch.float32: 6e10}  # operations a second in training, for estimates
COMPILE_ABOVE_SECONDS = 180


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("train.device is cuda, but torch sees no GPU. Install a CUDA build of torch, or set it to cpu.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        return torch.bfloat16 if name == "bf16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:  # without these instructions bf16 is emulated, and slower than fp32
        native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def peak_flops(device: torch.device) -> float | None:
    return next((peak for name, peak in GPU_PEAKS.items() if name in describe(device)), None)


def rough_seconds(settings: TrainSettings, flops: float) -> float:
    """On one core or one GPU, to within a factor of about two on a CPU. Small models leave a GPU mostly idle."""
    device = choose_device(settings.device)
    if device.type == "cuda":
        return flops / ((peak_flops(device) or 1e14) * 0.35 * min(1, settings.width / 768) ** 2)
    return flops / CORE_SPEEDS[choose_precision(settings.precision, device)]


def should_compile(settings: TrainSettings, device: torch.device, flops: float) -> bool:
    if device.type == "cuda":
        able = find_spec("triton") is not None and shutil.which(os.environ.get("CC", "gcc")) is not None
    else:
        able = any(map(shutil.which, [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++"]))
    wanted = rough_seconds(settings, flops) > COMPILE_ABOVE_SECONDS if settings.compile is None else settings.compile
    return able and wanted


def micro_batch_tokens(settings: TrainSettings, device: torch.device) -> int:
    if settings.micro_batch_tokens:
        return settings.micro_batch_tokens
    if device.type == "cpu":
        return 2048 * max(1, torch.get_num_threads() // 2)  # more falls out of the cache
    bytes_a_token = 50 * settings.width * settings.layers
    fitting = memory(device) // 2 // bytes_a_token
    return 1 << max(fitting, 1).bit_length() - 1


def memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
