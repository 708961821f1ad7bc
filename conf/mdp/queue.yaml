name: queue
n_states: 15
arrival: 0.3
service: [0.2, 0.5]
service_cost: [0, 5]
holding_cost: 1
