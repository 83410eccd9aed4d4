steps: 6000
checkpoint_every: 2000 # The last step is always saved too.
batch_size: 64
learning_rate: 1.0e-3 # AdamW.
encoder_learning_rate: 3.0e-5 # Used when model.frozen is false.
weight_decay: 1.0e-2
schedule: cosine # cosine or constant.
warmup_steps: 200
loss: smooth_l1 # smooth_l1 or mse, on standardised actions, for the mlp head.
smooth_l1_beta: 0.1
precision: fp32 # fp32, bf16, or on a GPU tf32. Rollouts follow policy.precision.
augment: false # A random crop and noise patch for each image. Features are then not cached.
crop_area: [0.85, 1.0] # The smallest and largest fraction of the image.
noise_area: [0.01, 0.05]
noise_probability: 0.25
loader_workers: 0 # DataLoader processes for each device. They do not change the batches.
devices: 1 # Processes under DDP, on the GPUs from `device` on. batch_size is split between them.
accumulate: 1 # Passes in which each device takes its share of a batch. More need less memory.
compile: false # The image encoder, with torch.compile.
