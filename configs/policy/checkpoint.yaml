name: checkpoint
chunk: null # Execute only this many actions of each predicted chunk. Null: all.
batch_size: null # Most observations in one call; with exact=true, the size that all are padded to.
