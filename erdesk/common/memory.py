"""Returns freed memory to the operating system."""

import pyarrow as pa

_MIN_RECORDS_TO_RELEASE = 200_000


def release_freed_memory(record_count: int) -> None:
    """Call between stages, since one thread's allocator cannot reuse what another has freed."""
    if record_count >= _MIN_RECORDS_TO_RELEASE:
        pa.system_memory_pool().release_unused()
