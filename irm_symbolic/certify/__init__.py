"""Certificates: a result of `check`, written so that `checker` can prove it again without the engine."""
