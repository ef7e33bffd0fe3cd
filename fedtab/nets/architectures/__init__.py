"""The networks, each an ordinary `torch.nn.Module`."""
