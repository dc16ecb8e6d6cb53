"""What Python users call. Its public names are imported from `edentui` itself."""
