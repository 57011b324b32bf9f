"""The scheduler's clock is milliseconds since 1970."""

from datetime import datetime, timedelta, timezone

NEVER = 1 << 60
MILLISECOND = timedelta(milliseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
LAST_MS = (datetime.max.replace(tzinfo=timezone.utc) - EPOCH) // MILLISECOND


def to_ms(time: datetime) -> int:
    """A time with no zone is local, as `datetime.now()` gives it."""
    if not isinstance(time, datetime):
        raise TypeError(f"a time must be a datetime, not {type(time).__name__}")
    # Not `time.timestamp()`, which pandas makes read such a time as UTC.
    return round(datetime.timestamp(time) * 1000)


def from_ms(count: int) -> datetime | None:
    """In UTC. None for never, and for all else that is beyond a datetime."""
    return EPOCH + count * MILLISECOND if count <= LAST_MS else None
