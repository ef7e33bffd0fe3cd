# One machine, all its cores. GPUs are found and shared out by the workflow.
cores: all
