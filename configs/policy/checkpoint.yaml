name: checkpoint
chunk: null # Execute only this many actions of each predicted chunk. Null: all.
batch_size: null # Most observations in one call; with exact=true, the size that all are padded to.
precision: fp32 # Or bf16 for the image encoder, or on a GPU tf32.
compile: false # Use torch.compile on the image encoder. Batches are padded to 1, 4, 16 or 64.
