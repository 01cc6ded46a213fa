"""The errors that are reported to users as a message, with no traceback, and those that a run recovers from."""

import difflib
import errno
import os
import re
from collections.abc import Iterable, Iterator

# Only torch's own allocator has an error class for this. CUDA, cuBLAS, cuDNN, NCCL and Triton say it in words.
_OUT_OF_MEMORY = re.compile(
    r"(cuda|hip|nccl).*out.of.memory|cudaErrorMemoryAllocation|Failed to CUDA (calloc|malloc)"
    r"|(CUBLAS|CUDNN)_STATUS_\w*ALLOC(ATION)?_FAILED|CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate",
    re.IGNORECASE,
)
# The last is from `datasets`.
_DISK_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "Not enough disk space")


class InputError(Exception):
    """An error in something that the user wrote or supplied: a grid, a corpus, an option or a method's code.

    The message, `str(error)`, says what is wrong and what to do. The `wsd` command prints it without a traceback, and
    exits with status 2.

    Example:
        try:
            wsd.plan("grid.yaml")
        except wsd.InputError as error:
            print(error)
    """


class MissingData(InputError):
    """Raised for a corpus or inventory that `wsd data fetch` has yet to get."""


class Interrupted(Exception):
    """Raised by a run that was asked to stop, once it has saved what it needs to continue."""


def unknown(kind: str, name: object, choices: Iterable[str], *, also: str = "") -> InputError:
    """Makes the error for a misspelt name. It gives the name, the nearest valid choice, and all the choices."""
    valid = list(choices)
    nearest = difflib.get_close_matches(str(name), valid, n=1)
    guess = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {kind} '{name}'.{guess} Valid choices: {', '.join(valid)}{also}.")


def describe_error(error: Exception) -> str:
    """Describes an error in one line: an `InputError` by its message, and any other with its type as well."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def error_chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yields the error, and then the errors that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a GPU's memory ran out, in this error or in one that led to it.

    The compiler wraps such errors, and recording a CUDA graph raises another while it cleans up after one.
    """
    return any(
        type(each).__name__ == "OutOfMemoryError" or _OUT_OF_MEMORY.search(str(each))
        for each in error_chain(error)
        if isinstance(each, RuntimeError)
    )


def disk_full_cause(error: BaseException | None) -> BaseException | None:
    """Finds the error in the chain that reports a full disk or quota, if there is one.

    It goes by the text, since libraries in Rust and C++ drop the error number.
    """
    return next((each for each in error_chain(error) if any(reason in str(each) for reason in _DISK_FULL)), None)


def is_disk_full(error: BaseException) -> bool:
    return disk_full_cause(error) is not None
