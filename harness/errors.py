"""The errors that are reported to users as a message, with no traceback, and those that a run recovers from."""

import difflib
import re
from collections.abc import Iterable

# Only torch's own allocator has an error class for this. CUDA, cuBLAS, cuDNN, NCCL and Triton say it in words.
_OUT_OF_MEMORY = re.compile(
    r"(cuda|hip|nccl).*out.of.memory|cudaErrorMemoryAllocation|Failed to CUDA (calloc|malloc)"
    r"|(CUBLAS|CUDNN)_STATUS_\w*ALLOC(ATION)?_FAILED|CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate",
    re.IGNORECASE,
)


class InputError(Exception):
    """Something that the user wrote or supplied is wrong. The message says what, and what to do."""


class Interrupted(Exception):
    """A run was asked to stop, and has saved what it needs to continue."""


def unknown(kind: str, name: object, choices: Iterable[str], *, also: str = "") -> InputError:
    """The error for a misspelt name: what was asked, the nearest choice, and all of them."""
    valid = list(choices)
    nearest = difflib.get_close_matches(str(name), valid, n=1)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {kind} '{name}'.{guess} Valid choices: {', '.join(valid)}{also}.")


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a GPU's memory ran out, in this error or in one that led to it.

    The compiler wraps such errors, and recording a CUDA graph raises another while it cleans up after one.
    """
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, RuntimeError) and (
            type(error).__name__ == "OutOfMemoryError" or _OUT_OF_MEMORY.search(str(error))
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
