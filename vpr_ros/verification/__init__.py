"""Check the candidates that appearance has proposed."""
