"""The real admission, fleet and rounds on a virtual clock. Only the engine and the wire are modelled."""
