"""The frozen bi-encoder: small heads that are trained on cached vectors."""
