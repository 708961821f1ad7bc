name: Aggregation
groups: 4
