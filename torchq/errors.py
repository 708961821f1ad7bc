"""The errors that torchq raises on purpose. The command line prints each as one line."""


class TorchqError(Exception):
    """Base of every deliberate error."""


class InputError(TorchqError, ValueError):
    """Bad input, refused before any work."""


class NoSolutionError(InputError):
    """A well-formed problem that has no answer, such as a total reward that grows without bound."""


class TooLargeError(InputError):
    """A job past a stated limit, or past the memory that is free."""


class DivergenceError(TorchqError, ArithmeticError):
    """A learner's estimates grew without bound."""


class ConvergenceError(TorchqError, ArithmeticError):
    """An exact solver could not reach its tolerance."""


class StorageError(TorchqError, OSError):
    """A result could not be written."""
