"""How many threads are worth starting."""

from functools import cache


@cache
def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()
