"""An exception for each error code of allot.h."""


class Error(Exception):
    """A call was turned down, and has changed nothing."""


class InvalidError(Error, ValueError):
    """A value makes no sense, or a snapshot is damaged."""


class UnknownError(Error, LookupError):
    """There is no such job, account, node, model or service."""


class DuplicateError(Error):
    """The event has been seen before."""


class StaleError(Error):
    """The run is no longer the job's current one."""


class TooLargeError(Error):
    """The job could never fit."""


class RefusedError(Error):
    """A policy does not admit it."""


class ConfigError(Error, ValueError):
    """A config or a job list cannot be used."""


_BY_CODE: dict[int, type[Exception]] = {
    1: InvalidError,
    2: UnknownError,
    3: DuplicateError,
    4: StaleError,
    5: TooLargeError,
    6: RefusedError,
    7: ConfigError,
    8: MemoryError,
}


def error_for(code: int, message: str) -> Exception:
    return _BY_CODE.get(code, RuntimeError)(message)
