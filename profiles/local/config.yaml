# One machine, all its cores. Its memory and GPUs are found and shared out by the workflow.
cores: all
