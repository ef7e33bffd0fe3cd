"""What the model families agree on from sums before they train: cuts, and encoded inputs."""
