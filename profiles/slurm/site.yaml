# Your cluster. A site.yaml in the folder where you run takes the place of the profile's own.
account: null # sbatch --account; null is the cluster's default, here and below
cpu_partition: null # for trees and data preparation
gpu_partition: null # for networks; null is the CPU partition
gpus: true # false on a cluster without GPUs: networks then train on the CPU partition
gpu_syntax: gpus # gpus gives --gpus=1, gres gives --gres=gpu:1
gpu_model: null # such as a100
max_jobs: 50 # queued or running at once
group_size: 20 # the most short jobs that take turns in one SLURM job; 1 submits each alone
max_minutes: 1440 # no job asks for more; one that needs more goes on from its checkpoint
max_silent_minutes: 60 # how long to wait for a scheduler that does not answer
