"""The kinds of noise: how a reading scatters around the model's value. Each is one class."""
