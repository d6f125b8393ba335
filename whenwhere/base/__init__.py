"""What every other part uses: arrays, kernels, files, queries, errors and shards."""
