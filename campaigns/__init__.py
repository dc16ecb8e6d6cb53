"""The bundled campaigns."""
