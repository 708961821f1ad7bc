"""Makes Ctrl-C and a scheduler's signals stop a job at a safe moment, and without fail."""

import contextlib
import functools
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType

# Submitit ends a job that Slurm preempts with SIGUSR2, or with SIGUSR1 if it is told to.
STOPPING_SIGNALS = [sent for sent in signal.Signals if sent.name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")]

type Handler = Callable[[int, FrameType | None], object]

_raised: list[BaseException] = []  # by handlers, while `never_lost`


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Delays the signals until the end of the block. One that was lost before it is raised in its place."""
    _raise_any_lost()
    arrived: list[int] = []
    with _handled_by(lambda _handler, number, _frame: arrived.append(number)):
        yield
    if arrived:
        signal.raise_signal(arrived[0])


@contextlib.contextmanager
def never_lost() -> Iterator[None]:
    """Keeps what a handler raises, to raise it again at the next `held`, or at the end of the block.

    Python drops an exception that is raised in a finaliser or a ctypes callback. Numba runs many of both whenever it
    compiles or loads code.
    """
    if not _in_main_thread():
        yield
        return
    report = sys.unraisablehook
    sys.unraisablehook = lambda dropped: None if dropped.exc_value in _raised else report(dropped)
    try:
        with _handled_by(_remember):
            yield
        _raise_any_lost()
    finally:
        sys.unraisablehook = report
        _raised.clear()


def _remember(handler: Handler, number: int, frame: FrameType | None) -> None:
    try:
        handler(number, frame)
    except BaseException as stop:
        _raised.append(stop)
        raise


def _raise_any_lost() -> None:
    if _raised and _in_main_thread():
        raise _raised[0]


@contextlib.contextmanager
def _handled_by(wrapper: Callable[[Handler, int, FrameType | None], None]) -> Iterator[None]:
    """Puts the wrapper in front of each handler that is a Python function."""
    handlers = {number: signal.getsignal(number) for number in STOPPING_SIGNALS if _in_main_thread()}
    wrapped = {number: handler for number, handler in handlers.items() if callable(handler)}
    try:
        for number, handler in wrapped.items():
            signal.signal(number, functools.partial(wrapper, handler))
        yield
    finally:
        for number, handler in wrapped.items():
            signal.signal(number, handler)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
