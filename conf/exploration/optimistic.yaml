# earns while it learns
name: Optimistic
