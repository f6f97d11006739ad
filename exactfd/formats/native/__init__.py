"""exactfd's own JSON, as `Network.save` writes it or a person types it."""
