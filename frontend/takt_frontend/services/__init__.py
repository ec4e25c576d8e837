"""What the front tier decides. Nothing here knows HTTP, gRPC or SQL."""
