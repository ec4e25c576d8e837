"""The front tier: HTTP handlers over services over adapters."""
