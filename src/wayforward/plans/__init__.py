"""What actions do, and how plans are improved and checked."""
