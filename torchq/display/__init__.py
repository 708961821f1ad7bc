"""Results in the user's labels: their order, data frames and drawings. matplotlib and pandas load on first use."""
