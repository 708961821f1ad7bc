"""What lets one function run both on torch tensors and in compiled loops."""
